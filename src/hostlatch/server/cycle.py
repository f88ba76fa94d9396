"""One request and its reply. uvicorn runs the app and hands it the body; we frame the reply."""

import asyncio
import re
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from itertools import starmap
from typing import Any

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from hostlatch.messages.http import Header

_MAX_UNREAD_BYTES = 64 * 1024
_CHEAP_TO_COPY_BYTES = 128 * 1024
_STATUS_LINES = {status: b"HTTP/1.1 %d \r\n" % status for status in range(100, 1000)} | {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}
_NO_BODY = (204, 304)
HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_HEADER_VALUE = re.compile(rb"[^\0\r\n]*")


def format_head(status: int, headers: Iterable[Header]) -> bytes:
    return b"".join([_STATUS_LINES[status], *starmap(_header_line, headers), b"\r\n"])


@lru_cache(256)
def _header_line(name: bytes, value: bytes) -> bytes:
    if not (HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
        raise RuntimeError(f"The reply's header {name!r} has an invalid name or value.")
    return b"%s: %s\r\n" % (name, value)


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


class Cycle(RequestResponseCycle):
    """Nothing here waits for the event loop to write: the app may block it next, or exit."""

    scope: Any
    request_headers: list[Header]  # As they came. The app may change those in its scope.
    task: asyncio.Task[None]
    bytes_written = 0
    _has_body = True
    _bytes_left: int | None = None
    _head = b""

    def feed(self, data: bytes) -> None:
        self.body += data
        self.message_event.set()
        if len(self.body) > _MAX_UNREAD_BYTES:
            self.flow.pause_reading()

    def feed_eof(self) -> bool:
        """The client sends no more. Return whether it may still be waiting for the reply."""
        self.keep_alive = False
        is_browser = b"sec-fetch-mode" in dict(self.request_headers)  # They never half-close.
        return not (self.more_body or is_browser)

    def lose_client(self) -> None:
        self.disconnected = True
        self.message_event.set()

    def shutdown(self) -> None:
        self.keep_alive = False

    async def send(self, message: Any) -> None:
        if self.flow.write_paused:
            await self.flow.drain()
        kind = message["type"]
        if self.transport.is_closing() and not self.response_complete:
            self.lose_client()
            await asyncio.sleep(0)  # Or a stream that never waits would hold the loop for ever.
        elif kind == "http.response.start" and not self.response_started:
            self._start_reply(message["status"], message.get("headers", ()))
        elif kind == "http.response.body" and self.response_started and not self.response_complete:
            self._send_body(message.get("body", b""), message.get("more_body", False))
        else:
            raise RuntimeError(f"The ASGI message {kind!r} is out of place.")

    def write(self, *pieces: bytes) -> None:
        self.bytes_written += write_pieces(self.transport, pieces)

    def release_head(self) -> None:
        """For when no body comes after all. A browser that gets no byte repeats its request."""
        if self._head and not self.transport.is_closing():
            self.write(self._head)

    def finish(self) -> None:
        self.response_complete = True
        self.message_event.set()
        self.on_response()

    def _start_reply(self, status: int, app_headers: Iterable[Header]) -> None:
        if self.waiting_for_100_continue and self.more_body:
            self.keep_alive = False  # We cannot know whether the body will still come.
        self.waiting_for_100_continue = False
        headers = []
        length = None
        date = self.default_headers
        for name, value in app_headers:
            match name.lower():
                case b"content-length":
                    length = int(value)
                case b"date":
                    date = []
                case b"connection" if b"close" in value.lower():
                    self.keep_alive = False
                    continue
                case b"transfer-encoding" if value.lower() == b"chunked":
                    continue
            headers.append((name, value))
        headers += date
        has_body = status not in _NO_BODY and self.scope["method"] != "HEAD"
        # For HTTP/1.0, which knows no chunks, the end of the connection ends the body.
        is_chunked = has_body and length is None and self.scope["http_version"] == "1.1"
        if is_chunked:
            headers.append((b"transfer-encoding", b"chunked"))
        if not self.keep_alive:
            headers.append((b"connection", b"close"))
        head = format_head(status, headers)

        self.response_started = True
        self._has_body, self._bytes_left, self.chunked_encoding = has_body, length, is_chunked
        if has_body and length:
            self._head = head  # ASGI lets it wait for the body, which saves a system call.
        else:
            self.write(head)

    def _send_body(self, body: bytes, more: bool) -> None:
        if self.chunked_encoding:
            self.write(*as_chunks(body, more=more))
        elif self._has_body:
            if self._bytes_left is not None:
                self._bytes_left -= len(body)
                if self._bytes_left < 0 or (self._bytes_left > 0 and not more):
                    raise RuntimeError("The reply's body does not match its Content-Length.")
            head, self._head = self._head, b""
            self.write(head, body)
        if not more:
            self.finish()
