"""Sends a response's head and body in one system call, after the event loop's current batch.

Under load, system calls between pieces of Python cost more than the Python does.
"""

import asyncio
from typing import Any

_MAX_HELD_BYTES = 32 * 1024


class BatchedTransport:
    """Stands in for a transport. Small writes wait, except for the pieces of a stream."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self.direct = transport
        self.is_closing = transport.is_closing
        self._call_soon = loop.call_soon
        self._held = b""

    def write(self, data: bytes) -> None:
        held = self._held
        # A chunk ends in CRLF. Its app may block the loop next, and must not seem to lag.
        if len(held) + len(data) > _MAX_HELD_BYTES or (data[-2:] == b"\r\n" != data[-4:-2]):
            self._held = b""
            self.direct.writelines([held, data])
            return
        if not held:
            self._call_soon(self.flush)
        self._held = held + data

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self.direct.write(held)

    def close(self) -> None:
        self.flush()
        self.direct.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.direct, name)
