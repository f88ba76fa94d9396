"""What changes in a request on its way to the tool, and in the reply on its way back.

The gate has checked Host and Origin. The tool's own checks expect them to agree with each other
and with X-Forwarded-Host.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat

from msgspec import Struct

from hostlatch.activation import Gate
from hostlatch.gate.cookie import NAME_PREFIX
from hostlatch.gate.grant import Grant
from hostlatch.gate.request import Headers
from hostlatch.gate.token import SHAPE
from hostlatch.messages.http import Header
from hostlatch.server.heads import ReplyHead, RequestHead, format_headers, reply_head
from hostlatch.server.upgrade import SWITCHING
from hostlatch.wrap.proxy.replies import ToolHead, items_of

_HOP_BY_HOP = frozenset([b"connection", b"keep-alive", b"proxy-connection", b"te", b"upgrade"])
# Our server answers Expect itself, and what a client says about forwarding never counts.
_NOT_FORWARDED = _HOP_BY_HOP | {b"expect", b"forwarded", b"host", b"x-real-ip"}
_FRAMING = frozenset([b"content-length", b"transfer-encoding"])
_OUR_COOKIE = re.compile(NAME_PREFIX + rb"[\w-]{43}=[^;,\s]*[;,\s]*")
_TOKEN_SHAPED = re.compile(SHAPE.encode() + rb"(?![\w-])")
_LOOPBACK = rb"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])"
_LOOPBACK_DOMAIN = re.compile(rb";\s*domain=\.?" + _LOOPBACK + rb"\s*(?=;|\Z)", re.IGNORECASE)
# The headers that hold URLs, and what stands before each URL.
_BEFORE_URL = {
    b"location": rb"\A",
    b"content-location": rb"\A",
    b"link": rb"<",
    b"refresh": rb"\A[\d.;,\s]+(?:url\s*=\s*)?['\"]?",
}


class OwnAddress:
    """The tool's address, and patterns that find it however loopback is spelled."""

    def __init__(self, authority: str, port: int) -> None:
        self.authority = authority.encode()
        own_port = b"(?::80)?" if port == 80 else b":%d" % port
        url = rb"//%s%s(?![\w.:@-])" % (_LOOPBACK, own_port)
        self.as_link = re.compile(rb"[\"'`=(](?:http:|ws:)?" + url)  # Not in running text.
        self.in_header = {
            name: re.compile(rb"(%s)(?:http:)?%s" % (before, url), re.IGNORECASE)
            for name, before in _BEFORE_URL.items()
        }


class _Hop(Struct, frozen=True, eq=False):
    """All that decides what becomes of one header of a request."""

    host: bytes
    seen_as: bytes
    dropped: frozenset[bytes]
    added_lines: bytes


def request_head(
    head: RequestHead, fields: Headers, seen_as: bytes, is_websocket: bool, gate: Gate
) -> bytes:
    """`fields` holds the headers by name. The tool is called `seen_as`."""
    hop = _hop(fields[b"host"], seen_as, fields.get(b"connection", b""), is_websocket)
    target = head.raw_path + b"?" + head.query if head.query else head.raw_path
    lines = b"".join(map(_forwarded_line, head.headers, repeat(hop)))
    sent = b"%s %s HTTP/1.1\r\n%s%s\r\n" % (head.method.encode(), target, hop.added_lines, lines)
    for candidate in _TOKEN_SHAPED.findall(b"%s %s" % (target, fields.get(b"referer", b""))):
        if gate.is_token(candidate.decode()):
            return sent.replace(candidate, b"")
    return sent


@lru_cache(16)
def _hop(host: bytes, seen_as: bytes, connection: bytes, is_websocket: bool) -> _Hop:
    # Connection may name further headers that are for one hop only.
    dropped = _NOT_FORWARDED.union(items_of(connection))
    added = [(b"host", seen_as), (b"x-forwarded-host", seen_as), (b"x-forwarded-proto", b"http")]
    # A body is sent on, so what says where it ends must be too. A handshake has none.
    if is_websocket:
        return _Hop(host, seen_as, dropped | _FRAMING, format_headers(added + SWITCHING))
    return _Hop(host, seen_as, dropped - _FRAMING, format_headers(added))


@lru_cache(256)  # A browser repeats nearly all of its headers.
def _forwarded_line(header: Header, hop: _Hop) -> bytes:
    name, value = header
    if name in hop.dropped or name.startswith(b"x-forwarded-"):
        return b""
    if name == b"cookie":
        if not (value := _OUR_COOKIE.sub(b"", value).rstrip(b"; ")):
            return b""
    elif name == b"origin":
        value = b"http://" + hop.seen_as
    elif name == b"referer":
        value = value.replace(b"//%s/" % hop.host, b"//%s/" % hop.seen_as, 1)
    return b"%s: %s\r\n" % (name, value)


@lru_cache(64)
def returned_head(head: ToolHead, own: OwnAddress, host: bytes, grant: Grant) -> ReplyHead:
    headers = returned_headers(head.headers, own, host)
    return reply_head(head.status, [*headers, *grant.added_headers(headers)])


def returned_headers(headers: Iterable[Header], own: OwnAddress, host: bytes) -> list[Header]:
    returned = []
    for name, value in headers:
        if name in own.in_header:
            value = own.in_header[name].sub(rb"\1http://" + host, value)
        elif name == b"set-cookie":
            value = _LOOPBACK_DOMAIN.sub(b"", value)
        if name not in _HOP_BY_HOP:
            returned.append((name, value))
    return returned
