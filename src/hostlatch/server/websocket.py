"""A WebSocket as ASGI apps know it: whole messages. The websockets package does the framing."""

from collections import deque
from typing import Any

from websockets.frames import Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from hostlatch.messages.asgi import Message
from hostlatch.messages.http import Header
from hostlatch.server.log import logger
from hostlatch.server.upgrade import NO_CLOSE_FRAME, Upgrade

# While the app is busy we read on up to here, so that the client's pings are still answered.
_MAX_UNREAD_BYTES = 1024 * 1024
_BYTES_PER_MESSAGE = 256  # What it takes to keep even an empty one.
_DATA = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
_INVALID_TEXT = 1007


class WebSocket(Upgrade):
    """It sends no pings: a slow link or a busy peer is no reason to close."""

    def __init__(self, max_message_bytes: int, **cycle: Any) -> None:
        super().__init__(**cycle)
        headers = dict(self.scope["headers"])
        if headers.get(b"sec-websocket-version") != b"13" or b"sec-websocket-key" not in headers:
            raise ValueError("not a WebSocket handshake")
        self._key = headers[b"sec-websocket-key"].decode()
        self._frames = Protocol(Side.SERVER, max_size=max_message_bytes, logger=logger)
        self._is_text = False
        self._fragments = bytearray()
        self._unread: deque[tuple[Message, int]] = deque()
        self._unread_bytes = 0

    def accepting_headers(self, accept: Message) -> list[Header]:
        headers = [(b"sec-websocket-accept", accept_key(self._key).encode())]
        if subprotocol := accept.get("subprotocol"):
            headers.append((b"sec-websocket-protocol", subprotocol.encode()))
        return [*headers, *(accept.get("headers") or ())]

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

    async def next_message(self) -> Message:
        while not self._unread:
            if self.response_complete or self.disconnected:
                close = self._frames.close_rcvd or self._frames.close_sent
                code, reason = (close.code, close.reason) if close else (NO_CLOSE_FRAME, "")
                return {"type": "websocket.disconnect", "code": int(code), "reason": reason}
            self.flow.resume_reading()
            self.message_event.clear()
            await self.message_event.wait()
        message, size = self._unread.popleft()
        self._unread_bytes -= size
        return message

    def write_message(self, message: Message) -> None:
        if message.get("bytes") is not None:
            self._frames.send_binary(message["bytes"])
        else:
            self._frames.send_text(message["text"].encode())
        self._flush()

    def write_close(self, code: int, reason: str) -> None:
        self._frames.send_close(code, reason)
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
            self.message_event.set()

    def _flush(self) -> None:
        self.write(*self._frames.data_to_send())
