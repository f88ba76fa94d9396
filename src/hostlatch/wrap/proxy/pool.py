"""Connections to the tool, and those that are kept for the next request."""

import asyncio
import errno
import os
import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any, Protocol

from uvicorn.protocols.http.flow_control import FlowControl

from hostlatch.server.cycle import write_pieces
from hostlatch.wrap.proxy.batch import Batch, batched
from hostlatch.wrap.proxy.tool import Tool

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

# Shorter than servers' own limits, so that they never close a connection as we reuse it.
KEEP_SECONDS = 1.0
_READ_BYTES = 256 * 1024


class Caller(Protocol):
    """The request that a connection is serving."""

    flow: FlowControl  # Its client's, which is held back while the tool does not read.

    def tool_connected(self, tool: "ToolConnection") -> None: ...

    def tool_sent(self, data: bytes) -> None: ...

    def tool_ended(self, was_reset: bool) -> None: ...


class ToolConnection(asyncio.Protocol):
    def __init__(self, caller: Caller, batch: Batch) -> None:
        self.caller: Caller | None = caller
        self._batch = batch
        self._unread = b""
        self.idle_since = 0.0
        self._was_reset = False
        self._spare: int | None = None

    def write(self, *pieces: bytes) -> None:
        if not self._transport.is_closing():
            write_pieces(self._transport, pieces)

    def write_eof(self) -> None:
        if not self._transport.is_closing():
            self._transport.write_eof()

    def has_unsent(self) -> bool:
        return self._transport.get_write_buffer_size() > 0

    def expect_early_reply(self) -> None:
        """A tool may reply and close without reading a body, and then our write fails.

        The transport closes at that, with the reply unread. A second descriptor can still get it.
        """
        if not self._transport.is_closing():
            self._spare = os.dup(self._descriptor)

    def is_silent(self) -> bool:
        """Ask the kernel, which may know of stray bytes or a close before the event loop does."""
        return not (self._transport.is_closing() or self._poller.poll(0))

    def leave_caller(self) -> None:
        self.caller = None
        if self._spare is not None:
            os.close(self._spare)
            self._spare = None

    def close(self) -> None:
        """The caller hears nothing more."""
        self.leave_caller()
        self._transport.abort()

    # The event loop calls these.

    def connection_made(self, transport: Any) -> None:
        self._transport = batched(transport, self._batch)
        self.flow: FlowControl = FlowControl(self._transport)
        self._descriptor: int = transport.get_extra_info("socket").fileno()
        self._poller = select.poll()
        self._poller.register(self._descriptor, select.POLLIN)
        transport.set_write_buffer_limits(0)
        if self.caller is not None:
            self.caller.tool_connected(self)

    def data_received(self, data: bytes) -> None:
        if self._unread:
            self._deliver()
        if self.caller is None:
            self.close()
        else:
            self._unread = data
            self._batch.add(self._batch.replies, self._deliver)

    def eof_received(self) -> None:
        # uvloop takes a reset that comes right behind data for an orderly end.
        error = self._transport.get_extra_info("socket").getsockopt(
            socket.SOL_SOCKET, socket.SO_ERROR
        )
        self._was_reset = error == errno.ECONNRESET
        self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        with suppress(OSError):
            while self._spare is not None and (data := os.read(self._spare, _READ_BYTES)):
                self.data_received(data)
        self._deliver()
        if (caller := self.caller) is not None:
            self.leave_caller()
            caller.tool_ended(self._was_reset or exc is not None)

    def pause_writing(self) -> None:
        if self.caller is not None:
            self.caller.flow.pause_reading()

    def resume_writing(self) -> None:
        if self.caller is not None:
            self.caller.flow.resume_reading()

    def _deliver(self) -> None:
        data, self._unread = self._unread, b""
        if data and self.caller is not None:
            self.caller.tool_sent(data)


class Pool:
    def __init__(self, tool: Tool, batch: Batch) -> None:
        self._tool = tool
        self._batch = batch
        self._idle: deque[ToolConnection] = deque()  # The longest idle first.
        self._sweeping: asyncio.TimerHandle | None = None
        self._is_closed = False

    async def connect(self, caller: Caller) -> None:
        connected = await self._tool.connect()
        loop = asyncio.get_running_loop()
        await loop.create_connection(lambda: ToolConnection(caller, self._batch), sock=connected)

    def take(self, caller: Caller) -> ToolConnection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.is_silent():
                connection.caller = caller
                return connection
            connection.close()
        return None

    def keep(self, connection: ToolConnection) -> None:
        if self._is_closed or connection.has_unsent():
            return connection.close()
        connection.leave_caller()
        connection.flow.resume_reading()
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
            left = self._idle[0].idle_since + KEEP_SECONDS - time.monotonic()
            if left > 0:
                self._sweeping = asyncio.get_running_loop().call_later(left, self._sweep)
                return
            self._idle.popleft().close()
