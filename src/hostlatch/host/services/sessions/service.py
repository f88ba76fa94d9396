"""The `session/*` endpoints."""

import asyncio
import os
import secrets
import signal as signals
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal

from hostlatch.host.registry import Registry, Stream
from hostlatch.host.services.sessions.scrollback import Follower, Item
from hostlatch.host.services.sessions.session import Session
from hostlatch.host.services.sessions.terminal import Cells, Size
from hostlatch.host.services.sessions.viewer import Viewer
from hostlatch.host.wire import RemoteError

MAX_LIVE = 32
MAX_FINISHED = 32


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}

    def register(self, registry: Registry) -> None:
        registry.add_remote("session/create", self._create, camel_case=True)
        registry.add_remote("session/list", self._list, camel_case=True)
        registry.add_remote("session/input", self._input, camel_case=True)
        registry.add_remote("session/resize", self._resize, camel_case=True)
        registry.add_remote("session/signal", self._signal, camel_case=True)
        registry.add_remote("session/remove", self._remove, camel_case=True)
        registry.add_stream("session/follow", self._follow, camel_case=True)
        registry.add_two_way_stream("session/attach", self._attach)

    async def end_all(self) -> None:
        await asyncio.gather(*(session.end() for session in self._sessions.values()))

    async def _create(
        self,
        command: str | None = None,
        cwd: str | None = None,
        terminal: bool = False,
        columns: Cells = 120,
        rows: Cells = 40,
    ) -> dict[str, str]:
        finished = [key for key, session in self._sessions.items() if session.is_over]
        if len(self._sessions) - len(finished) >= MAX_LIVE:
            problem = f"{MAX_LIVE} Sessions are running, which is the limit. Remove one first."
            raise RemoteError("session/limit", problem)
        if command is None and not terminal:
            problem = "session/create: give a 'command', or ask for a login shell with 'terminal'."
            raise RemoteError("gateway/arguments-invalid", problem)
        if command is not None and not command.strip():
            raise RemoteError("session/rejected", "The command is empty.")
        try:
            folder = os.path.abspath(os.path.expanduser(cwd or "."))
            session = Session(command, folder, Size(columns, rows), plain=not terminal)
        except (OSError, ValueError) as error:
            raise RemoteError("session/rejected", f"Cannot start the command: {error}") from None
        for key in finished[: 1 - MAX_FINISHED]:
            del self._sessions[key]
        session_id = secrets.token_hex(8)
        self._sessions[session_id] = session
        await session.started.wait()
        return {"sessionId": session_id}

    async def _list(self) -> dict[str, Any]:
        listed = [
            {
                "sessionId": session_id,
                "command": session.command,
                "cwd": session.cwd,
                "startedAt": session.started_at,
                "terminal": not session.terminal.plain,
                "exit": session.exit,
                "running": not session.is_over,
            }
            for session_id, session in self._sessions.items()
        ]
        return {"sessions": listed}

    async def _input(self, session_id: str, text: str) -> None:
        self._find(session_id).type(text)

    async def _resize(self, session_id: str, columns: Cells, rows: Cells) -> None:
        self._find(session_id).resize(Size(columns, rows))

    async def _signal(
        self,
        session_id: str,
        signal: Literal["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL"] = "SIGINT",
    ) -> None:
        self._find(session_id).send_signal(signals.Signals[signal])

    async def _remove(self, session_id: str) -> None:
        await self._find(session_id).end()
        self._sessions.pop(session_id, None)

    async def _follow(self, session_id: str) -> AsyncGenerator[Item, None]:
        terminal = self._find(session_id).terminal
        async with aclosing(terminal.output.follow(Follower())) as items:
            async for item in items:
                if item["type"] != "size" or not terminal.plain:
                    yield item
                if item["type"] == "exit":
                    return

    def _attach(self, session_id: str, fresh: bool = False) -> Stream:
        viewer = Viewer(self._find(session_id), fresh=fresh)
        return Stream(viewer.items(), viewer.hear)

    def _find(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RemoteError("session/not-found", "There is no such Session.")
        return self._sessions[session_id]
