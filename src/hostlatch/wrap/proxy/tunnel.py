"""A WebSocket that is relayed as bytes. The client and the tool do the framing."""

from hostlatch.activation.leases import CLOSE_CODE, CLOSE_REASON
from hostlatch.server.cycle import Cycle
from hostlatch.server.upgrade import INTERNAL_ERROR, Upgrade
from hostlatch.wrap.proxy.frames import Framer, close_frame
from hostlatch.wrap.proxy.relay import Relay
from hostlatch.wrap.proxy.replies import ToolHead
from hostlatch.wrap.proxy.rewriting import returned_headers


class Tunnel(Upgrade, Relay):
    is_websocket = True

    def feed(self, data: bytes) -> None:
        if self.is_accepted:
            super().feed(data)
        else:  # A tool that has not switched protocols would read these bytes as a request.
            Cycle.feed(self, data)

    def feed_eof(self) -> bool:
        """Stay open while the client's last bytes are still on their way to the tool."""
        self.more_body = False
        if self.is_accepted and self._tool is not None:
            self._tool.write_eof()
        return self.is_accepted

    def say_farewell(self) -> None:
        self.close(CLOSE_CODE, CLOSE_REASON)
        super().say_farewell()

    def write_close(self, code: int, reason: str) -> None:
        if not self._framer.has_closed:
            self.write(close_frame(code, reason))

    def _framed(self, piece: bytes) -> tuple[bytes, ...]:
        return (piece,)

    def _pass_on(self, head: ToolHead, piece: bytes) -> None:
        if head.status != 101:
            super()._pass_on(head, piece)
        elif self._reply.is_complete:
            self.close(INTERNAL_ERROR)
        elif self.login_holds():
            if self.is_accepted:
                self.write(self._framer.feed(piece))
            else:
                self._open(head, piece)

    def _open(self, head: ToolHead, piece: bytes) -> None:
        self._framer = Framer()
        self.accept(returned_headers(head.headers, self._route.own, self._fields[b"host"]))
        self.write(self._framer.feed(piece))
        self.flow.resume_reading()
        self.feed(self.take_body())

    def _fail(self, error: Exception) -> None:
        if self.is_accepted and isinstance(error, OSError):
            self.close(INTERNAL_ERROR)
        else:
            super()._fail(error)
