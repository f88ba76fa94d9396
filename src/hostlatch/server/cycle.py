"""One request and the framing of its reply. Subclasses say who answers it."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.gate.request import Request, headers_by_name
from hostlatch.messages.http import Reply, text_reply
from hostlatch.server.heads import ReplyHead, RequestHead, format_headers, reply_head
from hostlatch.server.log import logger

_INTERNAL_ERROR = text_reply(500, "Internal Server Error").with_headers([(b"connection", b"close")])

_MAX_UNREAD_BYTES = 64 * 1024
_CHEAP_TO_COPY_BYTES = 128 * 1024


def as_chunks(body: bytes, *, more: bool) -> tuple[bytes, ...]:
    chunk = (b"%x\r\n" % len(body), body, b"\r\n") if body else ()
    return chunk if more else (*chunk, b"0\r\n\r\n")


def write_pieces(transport: asyncio.WriteTransport, pieces: tuple[bytes, ...]) -> int:
    """Write with one system call, and return the size."""
    size = sum(map(len, pieces))
    if size <= _CHEAP_TO_COPY_BYTES:
        transport.write(b"".join(pieces))
    else:
        transport.writelines([piece for piece in pieces if piece])
        transport.set_write_buffer_limits(0)  # Before Python 3.12.9, writelines ignores the limit.
    return size


class Cycle:
    """Nothing here waits for the event loop to write: an app may block it next, or exit."""

    more_body = True
    response_started = response_complete = False
    is_accepted = False  # As a WebSocket.
    is_chunked = False
    bytes_written = 0
    _has_asked_for_body = False
    _bytes_left: int | None = None

    def __init__(self, connection: HttpToolsProtocol, head: RequestHead, keep_alive: bool) -> None:
        self.head = head
        self.keep_alive = keep_alive
        self.transport = connection.transport
        self.flow = connection.flow
        self.body = bytearray()  # What has come and was not taken yet.
        self._connection = connection
        self._unsent_head = b""

    def request(self) -> Request:
        head = self.head
        fields = headers_by_name(head.headers)
        return Request(head.method, head.path, head.raw_path, head.query, fields, head.user)

    # The connection calls these.

    def begin(self) -> None:
        """Start to answer. All earlier replies have been sent."""
        raise NotImplementedError

    def feed(self, data: bytes) -> None:
        self.body += data
        if len(self.body) > _MAX_UNREAD_BYTES:
            self.flow.pause_reading()

    def end_body(self) -> None:
        self.more_body = False

    def feed_eof(self) -> bool:
        """The client sends no more. Return whether it may still be waiting for the reply."""
        self.keep_alive = False
        is_browser = b"sec-fetch-mode" in dict(self.head.headers)  # They never half-close.
        return not (self.more_body or is_browser)

    def client_caught_up(self) -> None:
        """All that was written has left our buffer."""

    def release(self) -> None:
        """Nothing more will be sent: the reply is whole or cut off, or the client has gone."""

    def shutdown(self) -> None:
        self.keep_alive = False

    # Whoever answers calls these.

    def ask_for_body(self) -> None:
        if self.more_body and not self.response_started and self._waits_to_be_asked():
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._has_asked_for_body = True
        self.flow.resume_reading()

    def take_body(self) -> bytes:
        body, self.body = bytes(self.body), bytearray()
        return body

    def start_reply(self, reply: ReplyHead, length: int | None = None) -> None:
        """`length` is for a `reply` that does not state its own."""
        head = self.head
        # A client that waits to be asked for its body may or may not send it after all.
        if reply.closes or (self.more_body and self._waits_to_be_asked()):
            self.keep_alive = False
        self._has_body = has_body = reply.allows_body and head.method != "HEAD"
        lines = reply.lines
        if not reply.has_date:
            lines += format_headers(self._connection.server_state.default_headers)
        if length is None:
            length = reply.length
        else:
            lines += b"content-length: %d\r\n" % length
        self._bytes_left = length
        # For HTTP/1.0, which knows no chunks, the end of the connection ends the body.
        if length is None and has_body and head.version == "1.1":
            self.is_chunked = True
            lines += b"transfer-encoding: chunked\r\n"
        lines += b"\r\n" if self.keep_alive else b"connection: close\r\n\r\n"
        self.response_started = True
        if has_body and length:
            self._unsent_head = lines  # It waits for the body, which saves a system call.
        else:
            self.write(lines)

    def send_body(self, body: bytes, more: bool) -> None:
        if self.is_chunked:
            self.write(*as_chunks(body, more=more))
        elif self._has_body:
            if self._bytes_left is not None:
                self._bytes_left -= len(body)
                if self._bytes_left < 0 or (self._bytes_left > 0 and not more):
                    raise RuntimeError("The reply's body does not match its Content-Length.")
            self.write(self._unsent_head, body)
            self._unsent_head = b""
        if not more:
            self.finish()

    def end_with(self, reply: Reply) -> None:
        """If another reply has begun, cut the client off, so that a part never looks whole."""
        if not self.response_started:
            self.start_reply(reply_head(reply.status, reply.headers))
            self.send_body(reply.body, False)
        elif not self.response_complete:
            self.write(self._unsent_head)  # A browser that gets no byte repeats its request.
            self.transport.close()
            self.release()

    def give_up(self, error: BaseException | None) -> None:
        """End a request that its answerer has left. That is worth a log line only with `error`."""
        if error is not None:
            logger.error("hostlatch: a request ended with an exception.", exc_info=error)
        self.end_with(_INTERNAL_ERROR)

    def write(self, *pieces: bytes) -> None:
        if not self.transport.is_closing():
            self.bytes_written += write_pieces(self.transport, pieces)

    def finish(self) -> None:
        self.response_complete = True
        self.release()
        self._connection.on_response_complete()

    def _waits_to_be_asked(self) -> bool:
        return not self._has_asked_for_body and self.head.expects_continue()
