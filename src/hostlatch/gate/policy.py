"""Every access decision is made in this file. It does no I/O.

A Policy is one activation: a secret, a token and rules, none of which ever change.
"""

import hmac
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import parse_qsl

from msgspec import Struct

from hostlatch.gate import replies
from hostlatch.gate.authority import Authority, parse_authority
from hostlatch.gate.cookie import Claims, Signer, cookie_name, find_cookies, set_cookie
from hostlatch.gate.headers import Fields, Headers, by_name
from hostlatch.gate.paths import Paths
from hostlatch.gate.rules import Rules
from hostlatch.messages.http import Header, Reply

# Stands in for the method of a WebSocket handshake. No HTTP method can hold a space.
WEBSOCKET = "web socket"
COOKIES_KEPT = 12
CACHE_SIZE = 256
NS_PER_MS = 1_000_000

# These alone decide a signed-in request from the app's own origin.
_DECIDING = frozenset([b"host", b"origin", b"sec-fetch-site", b"cookie"])
HEADER_NAMES = _DECIDING | {b"accept", b"sec-fetch-dest", b"sec-fetch-mode"}
_OWN_SITE = (None, b"same-origin", b"none")

Clock = Callable[[], int]
_CacheKey = tuple[bytes, ...]
_Cookies = list[tuple[bytes, bytes]]


class _Request(Struct, frozen=True):
    method: str
    path: str
    raw_path: bytes | None
    query: bytes
    headers: Headers

    def __repr__(self) -> str:
        return "_Request()"  # Debug pages print local variables.


class Grant(Struct, frozen=True):
    """Lets a request through. One that rests on a cookie holds from `start` until `end` (ns)."""

    host: bytes = b""
    cookie: bytes = b""
    start: int = 0
    end: int = 0
    response_headers: tuple[Header, ...] = ()

    def __repr__(self) -> str:
        return "Grant()"


PUBLIC = Grant()


class _Site(Struct, frozen=True):
    host: bytes
    authority: Authority
    text: str
    cookie_name: bytes


class Policy:
    def __init__(
        self,
        signer: Signer,
        token: str,
        rules: Rules,
        clock: Clock,
        on_exchange: Callable[[], None],
    ) -> None:
        self.signer = signer
        self.token = token
        self.rules = rules
        self.clock = clock
        self._on_exchange = on_exchange
        self._site = lru_cache(CACHE_SIZE)(self._trusted_site)
        self._granted: dict[_CacheKey, Grant] = {}

    def check(
        self,
        method: str,
        path: str,
        raw_path: bytes | None,
        query: bytes,
        fields: Fields,
        paths: Paths,
    ) -> Grant | Reply:
        """`raw_path` is the path before decoding, if the server kept it."""
        deciding: list[bytes] = []
        for field in fields:
            if field[0] in _DECIDING:
                deciding += field
        key = tuple(deciding)
        grant = self._granted.get(key)
        if grant is None or (query and path == "/") or not grant.start <= self.clock() < grant.end:
            return self._decide(
                _Request(method, path, raw_path, query, by_name(fields)), paths, key
            )
        return grant

    def upholds(self, grant: Grant) -> bool:
        """Whether a stream that began under `grant`, perhaps of an earlier policy, goes on."""
        if grant is PUBLIC:
            return True
        site = self._site(grant.host)
        return site is not None and bool(self._grant(site, [(site.cookie_name, grant.cookie)]))

    def is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.encode(errors="replace"), self.token.encode())

    def _decide(self, request: _Request, paths: Paths, key: _CacheKey) -> Grant | Reply:
        headers = request.headers
        site = self._site(headers.get(b"host", b""))
        if site is None:
            return _refusal(replies.UNKNOWN_HOST, request, paths)
        own_site = headers.get(b"sec-fetch-site") in _OWN_SITE
        if not self._is_own_origin(headers.get(b"origin"), site) or not (
            own_site or _is_link_to_page(request, paths)
        ):
            return _refusal(replies.OTHER_SITE, request, paths)

        cookies = find_cookies(headers.get(b"cookie", b""))
        tokens = _offered_tokens(request)
        if len(tokens) == 1 and self.is_token(tokens[0]):
            return self._exchange(site, cookies, headers)

        grant = self._grant(site, cookies)
        if grant is None:
            is_read = request.method in ("GET", "HEAD") and not tokens
            if is_read and paths.is_public(request.path, request.raw_path):
                return PUBLIC
            return _refusal(replies.NOT_SIGNED_IN, request, paths)
        if tokens:
            return replies.TO_CLEAN_ROOT
        # If the server keeps the case of header names, the key lacks what decided.
        if own_site and not grant.response_headers and b"host" in key and b"cookie" in key:
            if len(self._granted) >= CACHE_SIZE:
                self._granted.clear()
            self._granted[key] = grant
        return grant

    def _trusted_site(self, host: bytes) -> _Site | None:
        authority = parse_authority(host)
        if authority is None:
            return None
        entries = {(authority.hostname, None), (authority.hostname, authority.port or 80)}
        if not authority.is_loopback and entries.isdisjoint(self.rules.trusted_hosts):
            return None
        return _Site(host, authority, str(authority), cookie_name(str(authority)))

    def _is_own_origin(self, origin: bytes | None, site: _Site) -> bool:
        if origin is None:
            return True
        scheme, _, host = origin.lower().partition(b"://")
        claimed = self._site(host)
        return scheme == b"http" and claimed is not None and claimed.text == site.text

    def _grant(self, site: _Site, cookies: _Cookies) -> Grant | None:
        for name, value in cookies:
            claims = self.signer.verify(value) if name == site.cookie_name else None
            if claims is None or claims.authority != site.text:
                continue
            start, end = claims.issued_at * NS_PER_MS, claims.expires_at * NS_PER_MS
            if start <= self.clock() < end <= start + self.rules.lifetime_ms * NS_PER_MS:
                # An exchange that another site began sees no Strict cookies, so prune here too.
                return Grant(site.host, value, start, end, self._surplus(site, cookies))
        return None

    def _exchange(self, site: _Site, cookies: _Cookies, headers: Headers) -> Reply:
        now = self.clock() // NS_PER_MS
        claims = Claims(1, site.text, now, now + self.rules.lifetime_ms)
        value = self.signer.sign(claims)
        cookie = set_cookie(site.cookie_name, value, self.rules.lifetime_ms, claims.expires_at)
        self._on_exchange()
        reply = replies.SIGNED_IN_PAGE if _accepts_html(headers) else replies.TO_CLEAN_ROOT
        return reply.with_headers([(b"set-cookie", cookie), *self._surplus(site, cookies)])

    def _surplus(self, site: _Site, cookies: _Cookies) -> tuple[Header, ...]:
        """Expire our oldest cookies for this hostname's other ports, but never the one in use."""
        if len(cookies) < COOKIES_KEPT:
            return ()
        issued: dict[bytes, int] = {}
        for name, value in cookies:
            claims = self.signer.verify(value)
            if claims and name == cookie_name(claims.authority) != site.cookie_name:
                authority = parse_authority(claims.authority.encode())
                if authority and authority.hostname == site.authority.hostname:
                    issued[name] = claims.issued_at
        oldest = sorted(issued, key=issued.__getitem__, reverse=True)[COOKIES_KEPT - 1 :]
        return tuple((b"set-cookie", set_cookie(name, b"", 0, 0)) for name in oldest)


def _offered_tokens(request: _Request) -> list[str]:
    if not request.query or (request.method, request.path) != ("GET", "/"):
        return []
    parameters = parse_qsl(request.query.decode("latin-1"), keep_blank_values=True)
    return [value for name, value in parameters if name == "token"]


def _accepts_html(headers: Headers) -> bool:
    return b"text/html" in headers.get(b"accept", b"").lower()


def _is_link_to_page(request: _Request, paths: Paths) -> bool:
    return (
        request.method == "GET"
        and request.headers.get(b"sec-fetch-mode") == b"navigate"
        and request.headers.get(b"sec-fetch-dest") == b"document"
        and not paths.is_api(request.path)
    )


def _refusal(refusal: replies.Refusal, request: _Request, paths: Paths) -> Reply:
    wants_page = request.method != WEBSOCKET and _accepts_html(request.headers)
    return refusal.page if wants_page and not paths.is_api(request.path) else refusal.plain
