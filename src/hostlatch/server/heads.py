"""The head of a request as it was parsed, and that of a reply as it will be sent."""

import re
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from itertools import starmap

from msgspec import Struct

from hostlatch.messages.http import Header, User

NO_BODY_STATUSES = (204, 304)
HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_HEADER_VALUE = re.compile(rb"[^\0\r\n]*")
_STATUS_LINES = {status: b"HTTP/1.1 %d \r\n" % status for status in range(100, 1000)} | {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}


class RequestHead(Struct, frozen=True):
    method: str
    path: str
    raw_path: bytes
    query: bytes
    version: str
    headers: list[Header]  # With names in lower case.
    user: User

    def expects_continue(self) -> bool:
        expected = dict(self.headers).get(b"expect", b"")
        return self.version == "1.1" and expected.lower() == b"100-continue"

    def __repr__(self) -> str:
        return "RequestHead()"  # Debug pages print local variables.


class ReplyHead(Struct, frozen=True):
    """`lines` lacks those that depend on the connection, so that it can be sent again."""

    lines: bytes
    allows_body: bool
    length: int | None  # If `lines` states one.
    has_date: bool
    closes: bool


def reply_head(status: int, headers: Iterable[Header]) -> ReplyHead:
    kept = []
    length = None
    has_date = closes = False
    for name, value in headers:
        match name.lower():
            case b"content-length":
                length = int(value)
            case b"date":
                has_date = True
            case b"connection" if b"close" in value.lower():
                closes = True
                continue
            case b"transfer-encoding" if value.lower() == b"chunked":
                continue
        kept.append((name, value))
    lines = _STATUS_LINES[status] + format_headers(kept)
    return ReplyHead(lines, status not in NO_BODY_STATUSES, length, has_date, closes)


def format_head(status: int, headers: Iterable[Header]) -> bytes:
    return _STATUS_LINES[status] + format_headers(headers) + b"\r\n"


def format_headers(headers: Iterable[Header]) -> bytes:
    return b"".join(starmap(_header_line, headers))


@lru_cache(256)
def _header_line(name: bytes, value: bytes) -> bytes:
    if not (HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
        raise RuntimeError(f"The reply's header {name!r} has an invalid name or value.")
    return b"%s: %s\r\n" % (name, value)
