"""A WebSocket as ASGI apps know it: whole messages. The websockets package does the framing."""

import asyncio
from collections import deque
from contextvars import Context
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from websockets.frames import Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from hostlatch.messages.asgi import Message, Scope
from hostlatch.messages.http import Header
from hostlatch.server.app_cycle import AppCycle
from hostlatch.server.heads import RequestHead
from hostlatch.server.log import logger
from hostlatch.server.upgrade import INTERNAL_ERROR, NO_CLOSE_FRAME, NORMAL_CLOSURE, Upgrade

# While the app is busy we read on up to here, so that the client's pings are still answered.
_MAX_UNREAD_BYTES = 1024 * 1024
_BYTES_PER_MESSAGE = 256  # What it takes to keep even an empty one.
_DATA = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
_INVALID_TEXT = 1007


class SocketClosedError(ConnectionError):
    """Raised by `send` on a WebSocket that has closed, as ASGI asks."""


class WebSocket(Upgrade, AppCycle):
    """It sends no pings: a slow link or a busy peer is no reason to close."""

    def __init__(self, connection: HttpToolsProtocol, head: RequestHead, context: Context) -> None:
        super().__init__(connection, head, False, context)
        headers = dict(head.headers)
        if headers.get(b"sec-websocket-version") != b"13" or b"sec-websocket-key" not in headers:
            raise ValueError("not a WebSocket handshake")
        self._key = headers[b"sec-websocket-key"].decode()
        self._frames = Protocol(Side.SERVER, max_size=connection.config.ws_max_size, logger=logger)
        self._has_greeted = False
        self._is_text = False
        self._fragments = bytearray()
        self._unread: deque[tuple[Message, int]] = deque()
        self._unread_bytes = 0

    def scope(self) -> Scope:
        offered = self.request().headers.get(b"sec-websocket-protocol", b"")
        return {
            **super().scope(),
            "type": "websocket",
            "scheme": "ws",
            "subprotocols": offered.decode("latin-1").replace(",", " ").split(),
            "extensions": {"websocket.http.response": {}},
        }

    def feed(self, data: bytes) -> None:
        if not self.is_accepted:  # A client must wait for the handshake's reply.
            self.transport.close()
            return
        self._frames.receive_data(data)
        try:
            for frame in self._frames.events_received():
                self._take(frame)
        except UnicodeDecodeError:
            self._frames.fail(_INVALID_TEXT, "invalid UTF-8")
        self._flush()
        if self._frames.state is not State.OPEN:
            self.finish()
        elif self._unread_bytes > _MAX_UNREAD_BYTES:
            self.flow.pause_reading()

    async def receive(self) -> Message:
        if not self._has_greeted:
            self._has_greeted = True
            return {"type": "websocket.connect"}
        while not self._unread:
            if self.is_over:
                close = self._frames.close_rcvd or self._frames.close_sent
                code, reason = (close.code, close.reason) if close else (NO_CLOSE_FRAME, "")
                return {"type": "websocket.disconnect", "code": int(code), "reason": reason}
            self.flow.resume_reading()
            await self.wait_for_news()
        message, size = self._unread.popleft()
        self._unread_bytes -= size
        return message

    async def send(self, message: Message) -> None:
        kind = message["type"]
        if kind == "websocket.close" and self.response_started:
            self.close(message.get("code", NORMAL_CLOSURE), message.get("reason") or "")
        elif kind == "websocket.close":
            await super().send({"type": "http.response.start", "status": 403})
            await super().send({"type": "http.response.body"})
        elif kind == "websocket.accept" and not self.response_started:
            await self._until_writable()
            self.accept(self._accepting_headers(message))
        elif kind == "websocket.send" and self.is_accepted:
            await self._until_writable()
            self._write_message(message)
        else:
            await super().send({**message, "type": kind.removeprefix("websocket.")})

    def app_ended(self, error: BaseException | None) -> None:
        self.close(NORMAL_CLOSURE if error is None else INTERNAL_ERROR)
        if isinstance(error, SocketClosedError):
            self.release()
            error = None
        super().app_ended(error)

    def write_close(self, code: int, reason: str) -> None:
        self._frames.send_close(code, reason)
        self._flush()

    async def _until_writable(self) -> None:
        if self.flow.write_paused:
            await self.flow.drain()
        if self.response_complete or self.transport.is_closing():
            await asyncio.sleep(0)
            raise SocketClosedError

    def _accepting_headers(self, accept: Message) -> list[Header]:
        headers = [(b"sec-websocket-accept", accept_key(self._key).encode())]
        if subprotocol := accept.get("subprotocol"):
            headers.append((b"sec-websocket-protocol", subprotocol.encode()))
        return [*headers, *(accept.get("headers") or ())]

    def _write_message(self, message: Message) -> None:
        if message.get("bytes") is not None:
            self._frames.send_binary(message["bytes"])
        else:
            self._frames.send_text(message["text"].encode())
        self._flush()

    def _take(self, frame: Any) -> None:
        if frame.opcode not in _DATA:
            return
        if frame.opcode is not Opcode.CONT:
            self._is_text = frame.opcode is Opcode.TEXT
        self._fragments += frame.data
        if frame.fin:
            data, self._fragments = self._fragments, bytearray()
            content = {"text": data.decode()} if self._is_text else {"bytes": bytes(data)}
            size = len(data) + _BYTES_PER_MESSAGE
            self._unread.append(({"type": "websocket.receive", **content}, size))
            self._unread_bytes += size
            self.wake_receivers()

    def _flush(self) -> None:
        self.write(*self._frames.data_to_send())
