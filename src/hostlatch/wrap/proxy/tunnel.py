"""A WebSocket whose ASGI messages hold raw bytes. The client and the tool do the framing."""

from typing import Any

from hostlatch.messages.asgi import Message
from hostlatch.messages.http import Header
from hostlatch.server.cycle import Cycle
from hostlatch.server.upgrade import NO_CLOSE_FRAME, Upgrade
from hostlatch.wrap.proxy.frames import Framer, close_frame


class Tunnel(Upgrade):
    def __init__(self, **cycle: Any) -> None:
        super().__init__(**cycle)
        self._framer = Framer()

    def accepting_headers(self, accept: Message) -> list[Header]:
        return list(accept["headers"])

    def feed_eof(self) -> bool:
        """Stay open while the client's last bytes are still on their way to the tool."""
        self.more_body = False
        self.message_event.set()
        return self.is_accepted

    async def next_message(self) -> Message:
        if self.more_body or self.body:
            message: Any = await Cycle.receive(self)
            if message["type"] == "http.request":
                return {"type": "websocket.receive", "bytes": message["body"]}
        return {"type": "websocket.disconnect", "code": NO_CLOSE_FRAME}

    def write_message(self, message: Message) -> None:
        self.write(self._framer.feed(message["bytes"]))

    def write_close(self, code: int, reason: str) -> None:
        if not self._framer.has_closed:
            self.write(close_frame(code, reason))
