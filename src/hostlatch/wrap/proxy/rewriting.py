"""What changes in a request on its way to the tool, and in the reply on its way back.

The gate has checked Host and Origin. The tool's own checks expect them to agree with each other
and with X-Forwarded-Host.
"""

import re
from functools import lru_cache

from hostlatch.activation import Gate
from hostlatch.gate.cookie import NAME_PREFIX
from hostlatch.messages.asgi import Scope
from hostlatch.messages.http import Header
from hostlatch.server.upgrade import SWITCHING
from hostlatch.wrap.proxy.replies import items_of

_HOP_BY_HOP = frozenset([b"connection", b"keep-alive", b"proxy-connection", b"te", b"upgrade"])
# Our server answers Expect itself, and what a client says about forwarding never counts.
_NOT_FORWARDED = _HOP_BY_HOP | {b"expect", b"forwarded", b"host", b"x-real-ip"}
_FRAMING = frozenset([b"content-length", b"transfer-encoding"])
_OUR_COOKIE = re.compile(NAME_PREFIX + rb"[\w-]{43}=[^;,\s]*[;,\s]*")
_TOKEN_SHAPED = re.compile(rb"[\w-]{43}(?![\w-])")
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


def request_head(scope: Scope, fields: dict[bytes, bytes], seen_as: bytes, gate: Gate) -> bytes:
    """`fields` holds the scope's headers by name. The tool is called `seen_as`."""
    query = scope["query_string"]
    target = scope["raw_path"] + b"?" + query if query else scope["raw_path"]
    is_websocket = scope["type"] == "websocket"
    dropped = _dropped(fields.get(b"connection", b""), is_websocket)
    sent = [(b"host", seen_as), (b"x-forwarded-host", seen_as), (b"x-forwarded-proto", b"http")]
    if is_websocket:
        sent += SWITCHING
    for name, value in scope["headers"]:
        if name in dropped or name.startswith(b"x-forwarded-"):
            continue
        if name == b"cookie":
            if not (value := _without_our_cookies(value)):
                continue
        elif name == b"origin":
            value = b"http://" + seen_as
        elif name == b"referer":
            value = _without_token(value, gate)
            value = value.replace(b"//%s/" % fields[b"host"], b"//%s/" % seen_as, 1)
        sent.append((name, value))
    request_line = b"%s %s HTTP/1.1" % (scope["method"].encode(), _without_token(target, gate))
    return b"\r\n".join([request_line, *map(b": ".join, sent), b"\r\n"])


@lru_cache(16)
def _dropped(connection: bytes, is_websocket: bool) -> frozenset[bytes]:
    """Connection may name further headers that are for one hop only."""
    dropped = _NOT_FORWARDED.union(items_of(connection))
    # A body is sent on, so what says where it ends must be too. A handshake has none.
    return dropped | _FRAMING if is_websocket else dropped - _FRAMING


def reply_headers(headers: list[Header], own: OwnAddress, host: bytes) -> list[Header]:
    returned = []
    for name, value in headers:
        if name in own.in_header:
            value = own.in_header[name].sub(rb"\1http://" + host, value)
        elif name == b"set-cookie":
            value = _LOOPBACK_DOMAIN.sub(b"", value)
        if name not in _HOP_BY_HOP:
            returned.append((name, value))
    return returned


@lru_cache(16)
def _without_our_cookies(cookies: bytes) -> bytes:
    return _OUR_COOKIE.sub(b"", cookies).rstrip(b"; ")


def _without_token(url: bytes, gate: Gate) -> bytes:
    for candidate in _TOKEN_SHAPED.findall(url):
        if gate.is_token(candidate.decode()):
            return url.replace(candidate, b"")
    return url
