"""The `session/*` endpoints."""

import asyncio
import os
import secrets
import signal as signals
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal

from hostlatch.host.registry import Registry
from hostlatch.host.services.sessions.session import Session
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
        registry.add_remote("session/signal", self._signal, camel_case=True)
        registry.add_remote("session/remove", self._remove, camel_case=True)
        registry.add_stream("session/follow", self._follow, camel_case=True)

    async def end_all(self) -> None:
        await asyncio.gather(*(session.end() for session in self._sessions.values()))

    async def _create(self, command: str, cwd: str | None = None) -> dict[str, str]:
        finished = [key for key, session in self._sessions.items() if session.is_over]
        if len(self._sessions) - len(finished) >= MAX_LIVE:
            problem = f"{MAX_LIVE} Sessions are running, which is the limit. Remove one first."
            raise RemoteError("session/limit", problem)
        if not command.strip():
            raise RemoteError("session/rejected", "The command is empty.")
        try:
            session = Session(command, os.path.abspath(os.path.expanduser(cwd or ".")))
        except (OSError, ValueError) as error:
            raise RemoteError("session/rejected", f"Cannot start the command: {error}") from None
        for key in finished[: 1 - MAX_FINISHED]:
            del self._sessions[key]
        session_id = secrets.token_hex(8)
        self._sessions[session_id] = session
        return {"sessionId": session_id}

    async def _list(self) -> dict[str, Any]:
        listed = [
            {
                "sessionId": session_id,
                "command": session.command,
                "cwd": session.cwd,
                "startedAt": session.started_at,
                "exit": session.exit,
            }
            for session_id, session in self._sessions.items()
        ]
        return {"sessions": listed}

    async def _input(self, session_id: str, text: str) -> None:
        self._find(session_id).type(text)

    async def _signal(
        self,
        session_id: str,
        signal: Literal["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL"] = "SIGINT",
    ) -> None:
        self._find(session_id).send_signal(signals.Signals[signal])

    async def _remove(self, session_id: str) -> None:
        await self._find(session_id).end()
        self._sessions.pop(session_id, None)

    async def _follow(self, session_id: str) -> AsyncGenerator[dict[str, Any], None]:
        session = self._find(session_id)
        async with aclosing(session.output.follow()) as output:
            async for item in output:
                if isinstance(item, str):
                    yield {"type": "output", "text": item}
                else:
                    yield {"type": "skipped", "bytes": item}
        yield {"type": "exit", **(session.exit or {})}

    def _find(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RemoteError("session/not-found", "There is no such Session.")
        return self._sessions[session_id]
