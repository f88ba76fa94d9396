"""The worker's end of the page's postMessage tunnel. Only the preview ever imports this.

A request takes the real route first. If the gate refuses it, it is tried once more on the
Connection itself, to which nothing but this object holds a reference.
"""

from dataclasses import replace
from pathlib import Path

from hostlatch.credentials import MemoryCredentials
from hostlatch.host import Host
from hostlatch.host.connection import Connection
from hostlatch.host.loader import Root
from hostlatch.host.services.settings import MemorySettings
from hostlatch.messages.asgi import App, Message, Receive, Scope, Send

RETRY_HEADER = b"hostlatch-retried-after"
# Set on the way past the gate. A caller who set it could only lose the retry.
_ADMITTED = "hostlatch.admitted"


class Tunnel:
    def __init__(self, host: Host) -> None:
        local_handlers: list[App] = []

        class WorkerRoot(Root):
            def _behind_gate(self, connection: Connection) -> App:
                local_handlers.append(connection.handle)

                async def admitted(scope: Scope, receive: Receive, send: Send) -> None:
                    scope[_ADMITTED] = True
                    await connection.handle(scope, receive, send)

                return admitted

        blueprint = replace(host.blueprint, static=None, console=False)
        host.root = WorkerRoot(
            blueprint,
            MemorySettings(),
            {},
            home=Path.home(),  # Pyodide keeps its files in memory.
            credentials=MemoryCredentials(),
        )
        self._on_start = blueprint.lifespan.on_start
        self._real_route = host.root.app
        (self._local_handler,) = local_handlers

    async def start(self) -> None:
        """A page ends without notice, so nothing runs at the stop."""
        for start in self._on_start:
            await start()

    async def carry(self, scope: Scope, receive: Receive, send: Send) -> None:
        first_try = dict(scope)
        refused_with = 0

        async def send_unless_refused(message: Message) -> None:
            nonlocal refused_with
            if message.get("status") in (401, 403) and _ADMITTED not in first_try:
                refused_with = message["status"]
            if not refused_with:
                await send(message)

        async def send_marked(message: Message) -> None:
            if "status" in message or message["type"] == "websocket.accept":
                mark = (RETRY_HEADER, b"%d" % refused_with)
                message = {**message, "headers": [*message.get("headers", ()), mark]}
            await send(message)

        # The gate reads no body, so the retry finds it whole.
        await self._real_route(first_try, receive, send_unless_refused)
        if refused_with:
            await self._local_handler(scope, receive, send_marked)
