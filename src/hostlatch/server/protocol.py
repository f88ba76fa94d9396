"""uvicorn's HTTP protocol, plus the limits that it lacks.

Anyone on the machine can reach the port, and the gate only sees a request whose head is
complete. Until then, memory and time are bounded here.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.messages.asgi import USER_KEY, Receive, Send
from hostlatch.server.batching import BatchedTransport
from hostlatch.system.peers import user_of_socket

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 128
MAX_PIPELINED = 64
MAX_CONNECTIONS = 2048
# For a head to arrive, a refused body to end, or a kept-alive connection to be used again.
IDLE_SECONDS = 10

_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"content-type: text/plain\r\nconnection: close\r\n\r\n"
    b"request headers are limited to %d KiB and %d fields" % (MAX_HEAD_BYTES >> 10, MAX_HEADERS)
)

Scope = Any


class _LimitError(Exception):
    pass


class BoundedProtocol(HttpToolsProtocol):
    _head_bytes = 0  # Received since the last complete head or piece of body.
    _idle_seconds = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._user = user_of_socket(transport.get_extra_info("socket"))
        self._batched = BatchedTransport(transport, self.loop)
        self.transport = cast(asyncio.Transport, self._batched)
        if len(self.connections) > MAX_CONNECTIONS:
            self._make_room()

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
            self._refuse_head()

    def on_headers_complete(self) -> None:
        # The count may include body bytes of the same read, so measure before refusing.
        if len(self.headers) > MAX_HEADERS or (
            self._head_bytes > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES
        ):
            self._refuse_head()
            raise _LimitError
        if len(self.pipeline) >= MAX_PIPELINED:
            self.transport.abort()
            raise _LimitError
        self._head_bytes = self._idle_seconds = 0
        cast(Scope, self.scope)[USER_KEY] = self._user
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._idle_seconds = 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            # `tick` replaces uvicorn's timer per request, which any stray byte disarms.
            self.flow.resume_reading()

    def handle_websocket_upgrade(self) -> None:
        self._batched.flush()
        self.transport = self._batched.direct
        app, user, create = self.app, self._user, cast(Any, self.ws_protocol_class)

        async def app_with_user(scope: Scope, receive: Receive, send: Send) -> None:
            scope[USER_KEY] = user
            await app(scope, receive, send)

        def create_with_user(**arguments: Any) -> Any:
            protocol = create(**arguments)
            protocol.app = app_with_user
            return protocol

        self.ws_protocol_class = cast(Any, create_with_user)
        super().handle_websocket_upgrade()

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def tick(self, is_signed_in: Callable[[Scope], bool]) -> None:
        """Call once a second."""
        self._idle_seconds = self._idle_seconds + 1 if self._waits_on_peer() else 0
        if self._idle_seconds > IDLE_SECONDS:
            # A signed-in user may pause a download or an upload for as long as they like.
            if self._is_busy() and is_signed_in(self.cycle.scope):
                self._idle_seconds = 0
            else:
                self.transport.abort()

    def _is_busy(self) -> bool:
        return self.cycle is not None and (
            not self.cycle.response_complete or self.transport.get_write_buffer_size() > 0
        )

    def _waits_on_peer(self) -> bool:
        if not self._is_busy():
            return True
        return self.cycle.more_body or self.transport.get_write_buffer_size() > 0

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    def _refuse_head(self) -> None:
        if not self.transport.is_closing():
            if not self._is_busy():
                self.transport.write(_TOO_LARGE)
            self.transport.close()

    def _make_room(self) -> None:
        """Drop the connections that have idled longest, many at once so that floods stay cheap."""
        idle = [
            other
            for other in self.connections
            if isinstance(other, BoundedProtocol) and other is not self and not other._is_busy()
        ]
        idle.sort(key=lambda other: other._idle_seconds, reverse=True)
        for other in idle[: MAX_CONNECTIONS // 8] or [self]:
            self.connections.discard(other)
            other.transport.abort()
