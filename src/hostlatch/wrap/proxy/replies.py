"""Reads one of the tool's replies as a browser would. No I/O happens here.

httptools decodes chunks. It cannot read the head, since it refuses some that browsers accept,
such as one that states its length twice.
"""

import re
from functools import lru_cache

import httptools

from hostlatch.messages.http import Header
from hostlatch.server.cycle import HEADER_NAME

MAX_HEAD_BYTES = 256 * 1024  # As in Chromium.

_STATUS_LINE = re.compile(rb"HTTP/1\.([01]) +([1-9]\d\d)(?!\d)")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_END_OF_LINE = re.compile(rb"\n(?![ \t])")  # A line that is indented continues the one before.
_LINE_BREAK = re.compile(rb"[\r\n]+[ \t]*")
_MAX_LENGTH_DIGITS = 19
_CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class BadReplyError(ConnectionError):
    pass


class ReplyParser:
    """`status` is 0 until the head is complete. After a 101, all that follows counts as body."""

    def __init__(self, method: str) -> None:
        self.status = 0
        self.headers: list[Header] = []
        self.is_complete = False
        # Whether the tool and we are sure to agree on where this reply ends and the next begins.
        self.is_reusable = False
        self._method = method
        self._unfinished_head = b""
        self._bytes_left: int | None = None
        self._chunks: _Chunks | None = None

    def feed(self, data: bytes) -> bytes:
        """Return the part of the body that is in `data`. Empty `data` means that no more comes."""
        if not data:
            return self._end()
        while not self.status:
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
        if not self.status:
            raise BadReplyError("the connection ended without a reply")
        if not self.is_complete and (self._chunks is not None or self._bytes_left is not None):
            raise BadReplyError("the connection ended within the reply")
        self.is_complete, self.is_reusable = True, False
        return b""

    def _take_head(self, data: bytes) -> bytes:
        """Return what follows the head, once that is complete."""
        received = (self._unfinished_head + data).lstrip(b"\r\n")
        if not b"HTTP/1.".startswith(received[:7]):
            raise BadReplyError("the reply is not HTTP")
        end = _END_OF_HEAD.search(received, len(self._unfinished_head) - 2, MAX_HEAD_BYTES)
        if end is None:
            if len(received) >= MAX_HEAD_BYTES:
                raise BadReplyError(f"the reply's head is over {MAX_HEAD_BYTES // 1024} KiB")
            self._unfinished_head = received
            return b""
        self._unfinished_head = b""
        self._read_head(received[: end.start()])
        return received[end.end() :]

    def _read_head(self, head: bytes) -> None:
        status_line = _STATUS_LINE.match(head)
        if status_line is None:
            raise BadReplyError("the reply's status line is malformed")
        status = int(status_line[2])
        if status < 200 and status != 101:
            return  # An interim reply.
        lengths: list[bytes] = []
        codings: list[bytes] = []
        options: list[bytes] = []
        for header in filter(None, map(_header_of, _END_OF_LINE.split(head)[1:])):
            match header[0]:
                case b"content-length":
                    lengths += items_of(header[1])
                case b"transfer-encoding":
                    codings += items_of(header[1])
                case b"connection":
                    options += items_of(header[1])
                case _:
                    self.headers.append(header)
        if options:  # They name the headers that are for one hop only.
            self.headers = [header for header in self.headers if header[0] not in options]
        is_http_1_1 = status_line[1] == b"1"
        self.is_reusable = is_http_1_1 and b"close" not in options
        self._choose_framing(status, is_http_1_1, lengths, codings)
        self.status = status

    def _choose_framing(
        self, status: int, is_http_1_1: bool, lengths: list[bytes], codings: list[bytes]
    ) -> None:
        is_chunked = is_http_1_1 and b"chunked" in codings
        length = None
        if lengths and not is_chunked:
            if len(set(lengths)) > 1:
                raise BadReplyError("the reply states two different lengths")
            if lengths[0].isdigit() and len(lengths[0]) <= _MAX_LENGTH_DIGITS:
                length = int(lengths[0])
                self.headers.append((b"content-length", lengths[0]))
        if len(lengths) + len(codings) > 1:
            self.is_reusable = False

        if status in (204, 304) or (self._method == "HEAD" and status != 101):
            self._bytes_left = 0
        elif status == 101 or (length is None and not is_chunked):
            self.is_reusable = False
        elif is_chunked:
            self._chunks = _Chunks()
        else:
            self._bytes_left = length


def items_of(value: bytes) -> list[bytes]:
    """Split the value of a header that is a list of words."""
    return value.lower().replace(b" ", b"").split(b",")


@lru_cache(256)
def _header_of(line: bytes) -> Header | None:
    """A line that is no header is passed over."""
    if b"\0" in line:
        raise BadReplyError("a header of the reply holds a NUL byte")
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
