"""Connections to the tool, and those that are kept for the next request."""

import asyncio
import errno
import os
import socket
import time
from collections import deque
from contextlib import suppress
from typing import Any, Self

from hostlatch.server.cycle import write_pieces
from hostlatch.wrap.proxy.tool import Tool

# Shorter than servers' own limits, so that they never close a connection as we reuse it.
KEEP_SECONDS = 1.0
_MAX_UNREAD_BYTES = 256 * 1024


class ToolConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self.has_received = False  # Since it was last taken from the pool.
        self.idle_since: float | None = None
        self._loop = asyncio.get_running_loop()
        self._unread: deque[bytes] = deque()
        self._unread_bytes = 0
        self._has_ended = False
        self._was_reset = False
        self._arrival: asyncio.Future[None] | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self._spare: int | None = None

    @classmethod
    async def over(cls, connected: socket.socket) -> Self:
        _, connection = await asyncio.get_running_loop().create_connection(cls, sock=connected)
        return connection

    async def read(self) -> bytes:
        """Return empty bytes at the end, and raise OSError after a reset."""
        if not (self._unread or self._has_ended):
            self._transport.resume_reading()
            self._arrival = self._loop.create_future()
            await self._arrival
        if self._unread:
            self._unread_bytes -= len(self._unread[0])
            return self._unread.popleft()
        if self._was_reset:
            raise ConnectionResetError("the connection was reset")
        return b""

    def write(self, *pieces: bytes) -> None:
        if not self._transport.is_closing():
            write_pieces(self._transport, pieces)

    def write_eof(self) -> None:
        if not self._transport.is_closing():
            self._transport.write_eof()

    async def drain(self) -> None:
        await self._writable.wait()

    def begin_upload(self) -> None:
        """A tool may reply and close without reading a body, and then our write fails.

        The transport closes at that, with the reply unread. A second descriptor can still get it.
        """
        if not self._transport.is_closing():
            self._spare = os.dup(self._descriptor)

    def end_upload(self) -> None:
        if self._spare is not None:
            os.close(self._spare)
            self._spare = None

    def is_clean(self) -> bool:
        """Whether all that we wrote has gone, and nothing has come that nobody asked for."""
        transport = self._transport
        return not (self._unread or transport.is_closing() or transport.get_write_buffer_size())

    def is_silent(self) -> bool:
        """Ask the kernel, which may know of stray bytes or a close before the event loop does."""
        try:
            os.read(self._descriptor, 1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        self.end_upload()
        self._transport.abort()

    # The event loop calls these.

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._descriptor: int = transport.get_extra_info("socket").fileno()
        transport.set_write_buffer_limits(0)

    def data_received(self, data: bytes) -> None:
        if self.idle_since is not None:
            return self.close()
        self._keep(data)
        if self._unread_bytes > _MAX_UNREAD_BYTES:
            self._transport.pause_reading()

    def eof_received(self) -> None:
        # uvloop takes a reset that comes right behind data for an orderly end.
        error = self._transport.get_extra_info("socket").getsockopt(
            socket.SOL_SOCKET, socket.SO_ERROR
        )
        self._was_reset = error == errno.ECONNRESET
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._has_ended = True
        self._was_reset |= exc is not None
        if self._spare is not None:
            with suppress(OSError):
                while data := os.read(self._spare, _MAX_UNREAD_BYTES):
                    self._keep(data)
        self._writable.set()
        self._wake()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def _keep(self, data: bytes) -> None:
        self.has_received = True
        self._unread.append(data)
        self._unread_bytes += len(data)
        self._wake()

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)


class Pool:
    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self._idle: deque[ToolConnection] = deque()  # The longest idle first.
        self._sweeping: asyncio.TimerHandle | None = None
        self._is_closed = False

    async def connect(self) -> ToolConnection:
        return await ToolConnection.over(await self._tool.connect())

    def take(self) -> ToolConnection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.is_clean() and connection.is_silent():
                connection.idle_since, connection.has_received = None, False
                return connection
            connection.close()
        return None

    def keep(self, connection: ToolConnection) -> None:
        if self._is_closed or not connection.is_clean():
            return connection.close()
        connection.end_upload()
        connection.idle_since = time.monotonic()
        self._idle.append(connection)
        if self._sweeping is None:
            self._sweep()

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()

    def _sweep(self) -> None:
        self._sweeping = None
        while self._idle:
            left = (self._idle[0].idle_since or 0) + KEEP_SECONDS - time.monotonic()
            if left > 0:
                self._sweeping = asyncio.get_running_loop().call_later(left, self._sweep)
                return
            self._idle.popleft().close()
