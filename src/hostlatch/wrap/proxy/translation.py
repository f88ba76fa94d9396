"""What changes in a request on its way to the tool, and in the response on its way back.

The gate has checked Host and Origin. The tool's own checks expect its own address in them.
"""

import re
from collections.abc import Iterable

from hostlatch.activation import Gate
from hostlatch.gate.cookie import NAME_PREFIX
from hostlatch.messages.asgi import Scope
from hostlatch.messages.http import Header

_HOP_BY_HOP = frozenset(
    [b"connection", b"keep-alive", b"proxy-connection", b"te", b"transfer-encoding", b"upgrade"]
)
# Our server answers Expect itself, and what a client says about forwarding never counts.
_NOT_FORWARDED = _HOP_BY_HOP | {b"expect", b"forwarded", b"host", b"x-real-ip"}
_NOT_RETURNED = _HOP_BY_HOP | {b"date"}  # Our server adds its own.
_OUR_COOKIE = re.compile(NAME_PREFIX + rb"[\w-]{43}=[^;,\s]*[;,\s]*")
_TOKEN_SHAPED = re.compile(rb"[\w-]{43}")
_LOOPBACK = rb"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])"
_LOOPBACK_DOMAIN = re.compile(rb";\s*domain=\.?" + _LOOPBACK + rb"\s*(?=;|\Z)", re.IGNORECASE)


class Translation:
    def __init__(self, gate: Gate, authority: str, port: int, *, keep_host: bool) -> None:
        self._gate = gate
        self._authority = None if keep_host else authority.encode()
        own_port = b"(?::80)?" if port == 80 else b":%d" % port
        self._own_url = re.compile(rb"\A(?:http:)?//%s%s(?=[/?#]|\Z)" % (_LOOPBACK, own_port))

    def target(self, scope: Scope) -> str:
        query = scope["query_string"]
        raw = scope["raw_path"] + b"?" + query if query else scope["raw_path"]
        return self._without_token(raw).decode(errors="replace")

    def request_headers(self, fields: list[Header], host: bytes) -> list[tuple[str, str]]:
        seen_as = self._authority or host
        sent = [(b"host", seen_as), (b"x-forwarded-host", host), (b"x-forwarded-proto", b"http")]
        dropped = _dropped(fields, _NOT_FORWARDED)
        for name, value in fields:
            if name in dropped or name.startswith(b"x-forwarded-"):
                continue
            if name == b"cookie":
                if not (value := _OUR_COOKIE.sub(b"", value).rstrip(b"; ")):
                    continue
            elif name == b"origin":
                value = b"http://" + seen_as
            elif name == b"referer":
                value = self._without_token(value).replace(b"//%s/" % host, b"//%s/" % seen_as, 1)
            sent.append((name, value))
        return [(name.decode(), value.decode("utf-8", "surrogateescape")) for name, value in sent]

    def response_headers(self, fields: Iterable[Header], host: bytes) -> list[Header]:
        fields = [(name.lower(), value) for name, value in fields]
        dropped = _dropped(fields, _NOT_RETURNED)
        returned = []
        for name, value in fields:
            if name in (b"location", b"content-location"):
                value = self._own_url.sub(b"http://" + host, value)
            elif name == b"set-cookie":
                value = _LOOPBACK_DOMAIN.sub(b"", value)
            if name not in dropped:
                returned.append((name, value))
        return returned

    def _without_token(self, url: bytes) -> bytes:
        return _TOKEN_SHAPED.sub(self._unless_token, url)

    def _unless_token(self, found: re.Match[bytes]) -> bytes:
        return b"" if self._gate.is_token(found[0].decode()) else found[0]


def _dropped(fields: list[Header], always: frozenset[bytes]) -> frozenset[bytes]:
    """Connection may name further headers that are for one hop only."""
    listed = [value for name, value in fields if name == b"connection"]
    return always.union(b",".join(listed).lower().replace(b" ", b"").split(b","))
