"""Reads one of the tool's replies as a browser would. No I/O happens here.

httptools decodes chunks. It cannot read the head, since it refuses some that browsers accept,
such as one that states its length twice.
"""

import re
from functools import lru_cache

import httptools
from msgspec import Struct

from hostlatch.messages.http import Header
from hostlatch.server.heads import HEADER_NAME, NO_BODY_STATUSES

MAX_HEAD_BYTES = 256 * 1024  # As in Chromium.

_STATUS_LINE = re.compile(rb"HTTP/1\.([01]) +([1-9]\d\d)(?!\d)")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_END_OF_LINE = re.compile(rb"\n(?![ \t])")  # A line that is indented continues the one before.
_LINE_BREAK = re.compile(rb"[\r\n]+[ \t]*")
_LENGTH_LINE = re.compile(rb"\n(?i:content-length)(?:[ \t\r]|\n[ \t])*:(.*(?:\n[ \t].*)*)")
_MAX_LENGTH_DIGITS = 19
_CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class BadReplyError(ConnectionError):
    pass


class ToolHead(Struct, frozen=True, eq=False):
    """A reply's head without its length. It is the same object for replies that are alike."""

    status: int
    headers: tuple[Header, ...]
    keeps_alive: bool
    has_coding: bool
    is_chunked: bool
    is_page: bool


class ReplyParser:
    """After a 101, all that follows counts as body."""

    head: ToolHead | None = None  # Until it is complete.
    length: int | None = None  # As stated, even if no body follows.
    is_complete = False
    # Whether the tool and we are sure to agree on where this reply ends and the next begins.
    is_reusable = False
    _unfinished_head = b""
    _bytes_left: int | None = None
    _chunks: "_Chunks | None" = None

    def __init__(self, method: str) -> None:
        self._method = method

    def feed(self, data: bytes) -> bytes:
        """Return the part of the body that is in `data`. Empty `data` means that no more comes."""
        if not data:
            return self._end()
        while self.head is None:
            if not data:
                return b""
            data = self._take_head(data)
        if self._chunks is not None:
            body = self._chunks.decode(data)
            self.is_complete = self._chunks.has_ended
            self.is_reusable &= not self._chunks.has_excess
            return body
        if self._bytes_left is None:
            return data
        body = data[: self._bytes_left]
        self._bytes_left -= len(body)
        self.is_complete = self._bytes_left == 0
        self.is_reusable &= len(body) == len(data)
        return body

    def _end(self) -> bytes:
        if self.head is None:
            raise BadReplyError("the connection ended without a reply")
        if not self.is_complete and (self._chunks is not None or self._bytes_left is not None):
            raise BadReplyError("the connection ended within the reply")
        self.is_complete, self.is_reusable = True, False
        return b""

    def _take_head(self, data: bytes) -> bytes:
        """Return what follows the head, once that is complete."""
        received = (self._unfinished_head + data).lstrip(b"\r\n")
        end = _END_OF_HEAD.search(received, len(self._unfinished_head) - 2, MAX_HEAD_BYTES)
        if end is None:
            if not b"HTTP/1.".startswith(received[:7]):
                raise BadReplyError("the reply is not HTTP")
            if len(received) >= MAX_HEAD_BYTES:
                raise BadReplyError(f"the reply's head is over {MAX_HEAD_BYTES // 1024} KiB")
            self._unfinished_head = received
            return b""
        self._unfinished_head = b""
        text = received[: end.start()]
        if 0 in text:
            raise BadReplyError("the reply's head holds a NUL byte")
        others_and_lengths = _LENGTH_LINE.split(text)
        if head := _read_head(b"".join(others_and_lengths[::2])):
            self._choose_framing(head, others_and_lengths[1::2])
            self.head = head
        return received[end.end() :]

    def _choose_framing(self, head: ToolHead, stated_lengths: list[bytes]) -> None:
        length, *more = map(bytes.strip, b",".join(stated_lengths).split(b","))
        if not head.is_chunked:
            if more and set(more) != {length}:
                raise BadReplyError("the reply states two different lengths")
            if length.isdigit() and len(length) <= _MAX_LENGTH_DIGITS:
                self.length = int(length)
        self.is_reusable = head.keeps_alive and not (more or (head.has_coding and stated_lengths))

        if head.status == 101:
            self.is_reusable = False
        elif head.status in NO_BODY_STATUSES or self._method == "HEAD":
            self._bytes_left = 0
        elif self.length is not None:
            self._bytes_left = self.length
        elif head.is_chunked:
            self._chunks = _Chunks()
        else:
            self.is_reusable = False


@lru_cache(64)
def _read_head(head: bytes) -> ToolHead | None:
    """Return None for an interim reply."""
    status_line = _STATUS_LINE.match(head)
    if status_line is None:
        raise BadReplyError("the reply does not start with an HTTP status line")
    status = int(status_line[2])
    if status < 200 and status != 101:
        return None
    headers = []
    codings: list[bytes] = []
    options: list[bytes] = []
    for header in filter(None, map(_header_of, _END_OF_LINE.split(head)[1:])):
        match header[0]:
            case b"transfer-encoding":
                codings += items_of(header[1])
            case b"connection":
                options += items_of(header[1])
            case _:
                headers.append(header)
    if options:  # They name the headers that are for one hop only.
        headers = [header for header in headers if header[0] not in options]
    is_http_1_1 = status_line[1] == b"1"
    keeps_alive = is_http_1_1 and b"close" not in options and len(codings) <= 1
    is_chunked = is_http_1_1 and b"chunked" in codings
    is_page = dict(headers).get(b"content-type", b"").lower().startswith(b"text/html")
    return ToolHead(status, tuple(headers), keeps_alive, bool(codings), is_chunked, is_page)


def items_of(value: bytes) -> list[bytes]:
    """Split the value of a header that is a list of words."""
    return value.lower().replace(b" ", b"").split(b",")


@lru_cache(256)
def _header_of(line: bytes) -> Header | None:
    """A line that is no header is passed over."""
    name, colon, value = _LINE_BREAK.sub(b" ", line).partition(b":")
    name = name.rstrip(b" \t").lower()
    return (name, value.strip(b" \t")) if colon and HEADER_NAME.fullmatch(name) else None


class _Chunks:
    def __init__(self) -> None:
        self.has_ended = self.has_excess = False
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        self._parser.feed_data(_CHUNKED_HEAD)

    def decode(self, data: bytes) -> bytes:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            if not self.has_ended:
                raise BadReplyError("the reply's chunks are malformed") from None
            self.has_excess = True
        body = b"".join(self._pieces)
        self._pieces.clear()
        return body

    def on_message_begin(self) -> None:
        if self.has_ended:
            raise BadReplyError  # Stops the parser.

    def on_message_complete(self) -> None:
        self.has_ended = True
