"""A WebSocket's handshake and its end. Subclasses say what becomes of the bytes in between.

Until the app accepts, this is an ordinary request, under the same limits as any other.
"""

import asyncio
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from hostlatch.messages.asgi import App, Message, Receive, Scope, Send
from hostlatch.messages.http import Header
from hostlatch.server.cycle import Cycle, format_head

NORMAL_CLOSURE, NO_CLOSE_FRAME, INTERNAL_ERROR, SERVICE_RESTART = 1000, 1006, 1011, 1012

SWITCHING = [(b"upgrade", b"websocket"), (b"connection", b"Upgrade")]


class SocketClosedError(ConnectionError):
    """Raised by `send` on a WebSocket that has closed, as ASGI asks."""


class Upgrade(Cycle, ABC):
    is_accepted = False
    _has_greeted = False

    @abstractmethod
    def accepting_headers(self, accept: Message) -> list[Header]: ...

    @abstractmethod
    async def next_message(self) -> Message: ...

    @abstractmethod
    def write_message(self, message: Message) -> None: ...

    @abstractmethod
    def write_close(self, code: int, reason: str) -> None: ...

    def feed_eof(self) -> bool:
        return False

    def shutdown(self) -> None:
        self._close(SERVICE_RESTART)
        self.transport.close()

    async def run_asgi(self, app: Any) -> None:
        await super().run_asgi(partial(self._run_then_close, app))

    async def receive(self) -> Any:
        if self._has_greeted:
            return await self.next_message()
        self._has_greeted = True
        return {"type": "websocket.connect"}

    async def send(self, message: Any) -> None:
        kind = message["type"]
        if kind == "websocket.close" and self.response_started:
            self._close(message.get("code", NORMAL_CLOSURE), message.get("reason") or "")
        elif kind == "websocket.close":
            await super().send({"type": "http.response.start", "status": 403})
            await super().send({"type": "http.response.body"})
        elif kind == "websocket.accept" and not self.response_started:
            await self._until_writable()
            self.write(format_head(101, SWITCHING + self.accepting_headers(message)))
            self.response_started = self.is_accepted = True
        elif kind == "websocket.send" and self.is_accepted:
            await self._until_writable()
            self.write_message(message)
        else:
            await super().send({**message, "type": kind.removeprefix("websocket.")})

    async def _until_writable(self) -> None:
        if self.flow.write_paused:
            await self.flow.drain()
        if self.response_complete or self.transport.is_closing():
            await asyncio.sleep(0)
            raise SocketClosedError

    async def _run_then_close(self, app: App, scope: Scope, receive: Receive, send: Send) -> None:
        code = INTERNAL_ERROR
        try:
            await app(scope, receive, send)
            code = NORMAL_CLOSURE
        except SocketClosedError:
            self.disconnected = True
        finally:
            self._close(code)

    def _close(self, code: int, reason: str = "") -> None:
        if self.is_accepted and not (self.response_complete or self.transport.is_closing()):
            self.write_close(code, reason)
            self.finish()
