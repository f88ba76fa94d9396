"""uvicorn, embedded: on our sockets, with our limits, and without its signal handling."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
import websockets.http11

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import is_signed_in
from hostlatch.errors import HostlatchError
from hostlatch.messages.asgi import App, Scope
from hostlatch.server.protocol import MAX_CONNECTIONS, MAX_HEAD_BYTES, BoundedProtocol
from hostlatch.system.network import allow_descriptors

MAX_FRAME_BYTES = 16 * 1024 * 1024
_GRACE_SECONDS = 1
# What strangers can provoke at will, what we do on purpose, and what we say ourselves.
_NOT_WORTH_LOGGING = (
    "Invalid HTTP request",
    "Unsupported upgrade request",
    "ASGI callable returned without completing response",
    "Application startup failed",
    "Cancel %s running task",
)


class Server(uvicorn.Server):
    def __init__(self, app: App, gate: Gate, max_frame_bytes: int = MAX_FRAME_BYTES) -> None:
        config = uvicorn.Config(
            app,
            http=BoundedProtocol,
            ws="websockets-sansio",
            ws_max_size=max_frame_bytes,
            ws_per_message_deflate=False,
            interface="asgi3",
            proxy_headers=False,
            server_header=False,
            access_log=False,
            log_config=None,
            log_level=logging.WARNING,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._gate = gate
        self.ready = asyncio.Event()
        logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
        # Other apps' cookies easily pass the 8 KiB that websockets allows a header.
        websockets.http11.MAX_LINE_LENGTH = MAX_HEAD_BYTES
        allow_descriptors(2 * MAX_CONNECTIONS)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        except SystemExit:
            raise HostlatchError("The app failed to start; its own error is above.") from None
        self.ready.set()

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            for connection in list(self.server_state.connections):
                if isinstance(connection, BoundedProtocol):
                    connection.tick(self._is_signed_in)
        return await super().on_tick(counter)

    def _is_signed_in(self, scope: Scope) -> bool:
        return is_signed_in(self._gate, scope)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    cancelled = record.exc_info and record.exc_info[0] is asyncio.CancelledError
    return not cancelled and not str(record.msg).startswith(_NOT_WORTH_LOGGING)
