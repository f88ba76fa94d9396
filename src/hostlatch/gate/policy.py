"""Every access decision is made in this file. It does no I/O.

A Policy is one activation: a secret, a token and rules, none of which ever change.
"""

import hmac
from collections.abc import Callable, Mapping
from functools import lru_cache
from urllib.parse import parse_qsl

from msgspec import Struct

from hostlatch.gate import replies
from hostlatch.gate.authority import Authority, parse_authority
from hostlatch.gate.cookie import Claims, Signer, cookie_name, find_cookies, set_cookie
from hostlatch.gate.paths import Paths
from hostlatch.gate.replies import Header, Reply
from hostlatch.gate.rules import Rules

# Stands in for the method of a WebSocket handshake. No HTTP method can hold a space.
WEBSOCKET = "web socket"
# The request headers that `check` reads.
HEADER_NAMES = (
    b"accept",
    b"cookie",
    b"host",
    b"origin",
    b"sec-fetch-dest",
    b"sec-fetch-mode",
    b"sec-fetch-site",
)
COOKIES_KEPT = 12
CACHE_SIZE = 256
NS_PER_MS = 1_000_000

_OWN_SITE = (None, b"same-origin", b"none")

# Lower-case names, with the values of a repeated header joined by commas.
Headers = Mapping[bytes, bytes]
Clock = Callable[[], int]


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
        # Keyed on every header that decides a same-origin request. Only grants get in.
        self._granted: dict[tuple[bytes | None, ...], Grant] = {}

    def check(
        self, method: str, path: str, raw_path: bytes, query: bytes, headers: Headers, paths: Paths
    ) -> Grant | Reply:
        get = headers.get
        key = (get(b"host"), get(b"origin"), get(b"sec-fetch-site"), get(b"cookie"))
        tokens = _tokens_in(query) if query and path == "/" and method == "GET" else None
        grant = self._granted.get(key)
        if grant is not None and not tokens and grant.start <= self.clock() < grant.end:
            return grant

        host, origin, fetch_site, cookies = key
        site = self._site(host) if host else None
        if host is None or site is None:
            return _refusal(
                replies.FORBIDDEN, replies.UNKNOWN_HOST_PAGE, method, path, headers, paths
            )
        own_site = fetch_site in _OWN_SITE
        if (origin is not None and not self._is_own_origin(origin, site)) or not (
            own_site or _is_link_to_page(method, path, headers, paths)
        ):
            return _refusal(
                replies.FORBIDDEN, replies.OTHER_SITE_PAGE, method, path, headers, paths
            )

        found = find_cookies(cookies) if cookies else []
        if tokens and len(tokens) == 1 and self.is_token(tokens[0]):
            return self._exchange(site, found, headers)

        grant = self._grant(host, site, found)
        if grant is not None:
            if tokens:
                return replies.TO_CLEAN_ROOT
            if own_site and not grant.response_headers:
                if len(self._granted) >= CACHE_SIZE:
                    self._granted.clear()
                self._granted[key] = grant
            return grant
        if not tokens and method in ("GET", "HEAD") and paths.is_public(path, raw_path):
            return PUBLIC
        return _refusal(
            replies.UNAUTHORIZED, replies.UNAUTHORIZED_PAGE, method, path, headers, paths
        )

    def upholds(self, grant: Grant) -> bool:
        """Whether a stream that began under `grant`, perhaps of an earlier policy, goes on."""
        if grant is PUBLIC:
            return True
        site = self._site(grant.host)
        if site is None:
            return False
        return self._grant(grant.host, site, [(site.cookie_name, grant.cookie)]) is not None

    def is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.encode(errors="replace"), self.token.encode())

    def _trusted_site(self, host: bytes) -> _Site | None:
        authority = parse_authority(host)
        if authority is None:
            return None
        entries = {(authority.hostname, None), (authority.hostname, authority.port or 80)}
        if not authority.is_loopback and entries.isdisjoint(self.rules.trusted_hosts):
            return None
        return _Site(authority, str(authority), cookie_name(str(authority)))

    def _is_own_origin(self, origin: bytes, site: _Site) -> bool:
        claimed = self._site(origin[7:]) if origin[:7].lower() == b"http://" else None
        return claimed is not None and claimed.text == site.text

    def _grant(self, host: bytes, site: _Site, found: list[tuple[bytes, bytes]]) -> Grant | None:
        now = self.clock()
        for name, value in found:
            claims = self.signer.verify(value) if name == site.cookie_name else None
            if claims is None or claims.authority != site.text:
                continue
            start, end = claims.issued_at * NS_PER_MS, claims.expires_at * NS_PER_MS
            if (
                start <= now < end
                and claims.expires_at - claims.issued_at <= self.rules.lifetime_ms
            ):
                # An exchange that another site began sees no Strict cookies, so prune here too.
                return Grant(host, value, start, end, self._surplus(site, found))
        return None

    def _exchange(self, site: _Site, found: list[tuple[bytes, bytes]], headers: Headers) -> Reply:
        now = self.clock() // NS_PER_MS
        claims = Claims(1, site.text, now, now + self.rules.lifetime_ms)
        value = self.signer.sign(claims)
        cookie = set_cookie(site.cookie_name, value, self.rules.lifetime_ms, claims.expires_at)
        self._on_exchange()
        reply = replies.SIGNED_IN_PAGE if _accepts_html(headers) else replies.TO_CLEAN_ROOT
        return reply.with_headers([(b"set-cookie", cookie), *self._surplus(site, found)])

    def _surplus(self, site: _Site, found: list[tuple[bytes, bytes]]) -> tuple[Header, ...]:
        """Expire our oldest cookies for this hostname's other ports, but never the one in use."""
        if len(found) < COOKIES_KEPT:
            return ()
        issued: dict[bytes, int] = {}
        for name, value in found:
            claims = self.signer.verify(value)
            if claims and name == cookie_name(claims.authority) != site.cookie_name:
                authority = parse_authority(claims.authority.encode())
                if authority and authority.hostname == site.authority.hostname:
                    issued[name] = claims.issued_at
        newest_first = sorted(issued, key=issued.__getitem__, reverse=True)
        return tuple(
            (b"set-cookie", set_cookie(name, b"", 0, 0))
            for name in newest_first[COOKIES_KEPT - 1 :]
        )


def _tokens_in(query: bytes) -> list[str]:
    fields = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    return [value for name, value in fields if name == "token"]


def _accepts_html(headers: Headers) -> bool:
    return b"text/html" in headers.get(b"accept", b"").lower()


def _is_link_to_page(method: str, path: str, headers: Headers, paths: Paths) -> bool:
    return (
        method == "GET"
        and headers.get(b"sec-fetch-mode") == b"navigate"
        and headers.get(b"sec-fetch-dest") == b"document"
        and not paths.is_api(path)
    )


def _refusal(
    plain: Reply, page: Reply, method: str, path: str, headers: Headers, paths: Paths
) -> Reply:
    is_page = method != WEBSOCKET and _accepts_html(headers) and not paths.is_api(path)
    return page if is_page else plain
