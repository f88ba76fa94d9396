"""A WebSocket's handshake and its end. Subclasses say what becomes of the bytes in between.

Until it is accepted, this is an ordinary request, under the same limits as any other.
"""

from msgspec import structs

from hostlatch.gate.request import WEBSOCKET, Request
from hostlatch.messages.http import Header
from hostlatch.server.cycle import Cycle
from hostlatch.server.heads import format_head

NORMAL_CLOSURE, NO_CLOSE_FRAME, INTERNAL_ERROR, SERVICE_RESTART = 1000, 1006, 1011, 1012

SWITCHING = [(b"upgrade", b"websocket"), (b"connection", b"Upgrade")]


class Upgrade(Cycle):
    def write_close(self, code: int, reason: str) -> None:
        raise NotImplementedError

    def request(self) -> Request:
        return structs.replace(super().request(), method=WEBSOCKET)

    def feed_eof(self) -> bool:
        return False

    def shutdown(self) -> None:
        self.close(SERVICE_RESTART)
        self.transport.close()

    def accept(self, headers: list[Header]) -> None:
        self.write(format_head(101, SWITCHING + headers))
        self.response_started = self.is_accepted = True

    def close(self, code: int, reason: str = "") -> None:
        if self.is_accepted and not (self.response_complete or self.transport.is_closing()):
            self.write_close(code, reason)
            self.finish()
