"""uvicorn, embedded: on our sockets, with our limits, and leaving signals and logging alone."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar, cast

import uvicorn
from uvicorn.lifespan.on import LifespanOn

from hostlatch import threads
from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.messages.asgi import App
from hostlatch.server import limits
from hostlatch.server.hooks import require_uvicorn_hooks
from hostlatch.server.log import logger
from hostlatch.server.timing import TimedConnection

_GRACE_SECONDS = 1.0
_UNWIND_SECONDS = 0.5
_POLL_SECONDS = 0.002
_FULL = (
    "hostlatch: all %d connections are in use, so new ones are turned away. "
    "The limit is a third of `ulimit -n`, and at most %d."
)


class Server(uvicorn.Server):
    """`app` must already be behind `gate`. Several may run in one process, each in its own loop."""

    _running: ClassVar[set["Server"]] = set()

    def __init__(
        self,
        app: App,
        gate: Gate,
        max_message_bytes: int = limits.MAX_MESSAGE_BYTES,
        connect: Callable[..., TimedConnection] = TimedConnection,
    ) -> None:
        require_uvicorn_hooks()
        config = uvicorn.Config(
            app,
            http=cast(Any, self._connect),
            ws="none",
            ws_max_size=max_message_bytes,
            interface="asgi3",
            workers=1,
            proxy_headers=False,
            server_header=False,
            log_config=None,
        )
        super().__init__(config)
        self.ready = asyncio.Event()
        self._stopping = asyncio.Event()
        self._create_connection = connect
        self._has_been_full = False
        self._connections = cast(set[TimedConnection], self.server_state.connections)
        self._is_signed_in = gate.is_signed_in

    def stop(self) -> None:
        """Call this in the server's loop. `serve` then returns."""
        self._stopping.set()

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in sockets or ():  # Connections inherit it. asyncio's loops would not set it.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.config.load()
        self.lifespan = LifespanOn(self.config)
        self.lifespan.logger = logger
        self._running.add(self)
        try:
            with suppress(SystemExit):
                await self.startup(sockets)
            if not self.started:
                raise HostlatchError("The app failed to start; its own error is above.")
            self.ready.set()
            await self._tick_until_stopped()
            await self._end_connections()
            await self.lifespan.shutdown()
        finally:
            self._running.discard(self)
            workers = threads.dismiss_workers()
            await _until(lambda: not any(each.is_alive() for each in workers), _UNWIND_SECONDS)

    async def _tick_until_stopped(self) -> None:
        # On every tenth count, which 0 is, uvicorn renews its Date header.
        while not (self._stopping.is_set() or await self.on_tick(0)):
            for connection in list(self._connections):
                self._tick(connection)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), 1)

    async def _end_connections(self) -> None:
        connections, tasks = self._connections, self.server_state.tasks
        for listener in self.servers:
            listener.close()
        await asyncio.sleep(0)  # For connections that were accepted just now to be counted.
        for connection in list(connections):
            connection.shutdown()
        await _until(lambda: not (connections or tasks), _GRACE_SECONDS)
        for connection in list(connections):
            connection.transport.abort()
        for task in tasks:
            task.cancel()
        await _until(lambda: not (connections or tasks), _UNWIND_SECONDS)

    def _tick(self, connection: TimedConnection) -> None:
        try:
            connection.tick(self._is_signed_in)
        except Exception:  # One connection must not end the server, or escape its limits.
            logger.exception("hostlatch: dropped a connection that could not be checked.")
            self._drop(connection)

    def _connect(self, **arguments: Any) -> TimedConnection:
        connection = self._create_connection(**arguments)
        connection.on_open = self._make_room_for
        return connection

    def _make_room_for(self, newcomer: TimedConnection) -> None:
        """Drop connections that no signed-in user waits for, many at once so floods stay cheap."""
        room = limits.room_for(len(self._connections), len(self._running))
        if len(self._connections) <= room:
            return
        others = sorted(self._connections - {newcomer}, key=TimedConnection.claim_to_stay)
        unused = (each for each in others if not each.is_in_use(self._is_signed_in))
        for connection in islice(unused, 1 + room // 8):
            self._drop(connection)
        if len(self._connections) > room:
            if not self._has_been_full:
                self._has_been_full = True
                logger.warning(_FULL, room, limits.MAX_CONNECTIONS)
            self._drop(newcomer)

    def _drop(self, connection: TimedConnection) -> None:
        self._connections.discard(connection)
        connection.transport.abort()


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
