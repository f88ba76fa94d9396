"""Every access decision is made in this file, by `Policy.check`, in this order:

1. Trust, or 403: the Host is one of ours, and no other origin made the request.
2. The launch token, at `GET /` only, is traded for a cookie.
3. A cookie, or 401: it is ours, for this authority and this user, and in date.
   Only reading a public path needs none.

A Policy is one activation: a secret, a token, rules and replies, none of which ever change.
So its two caches memoise pure functions of their whole keys. Time and user are never cached.
"""

import hmac
from functools import lru_cache
from urllib.parse import parse_qsl

from msgspec import Struct

from hostlatch.gate.authority import Authority, parse_authority
from hostlatch.gate.cookie import Claims, Signer, cookie_name, find_cookies, set_cookie
from hostlatch.gate.grant import PUBLIC, Grant
from hostlatch.gate.pages import OTHER_SITE_PAGE, UNKNOWN_HOST_PAGE
from hostlatch.gate.paths import Paths, is_plain_path
from hostlatch.gate.replies import FORBIDDEN, UNAUTHORIZED, Distrusted, Replies, SignedIn
from hostlatch.gate.request import WEBSOCKET, Request
from hostlatch.gate.rules import Rules
from hostlatch.gate.token import is_token_shaped
from hostlatch.messages.http import Header, Reply, User

COOKIES_KEPT = 12
CACHE_SIZE = 256
NS_PER_MS = 1_000_000

_OWN_SITE = (None, b"same-origin", b"none")
_MAX_QUOTED_BYTES = 100


class _Site(Struct, frozen=True):
    """A trusted Host."""

    hostname: str
    authority: str
    cookie_name: bytes
    origins: frozenset[bytes]


class Policy:
    def __init__(self, signer: Signer, token: str, rules: Rules, replies: Replies) -> None:
        self.signer = signer
        self.token = token
        self.rules = rules
        self.replies = replies
        self._site = lru_cache(CACHE_SIZE)(self._trusted_site)
        self._logins = lru_cache(CACHE_SIZE)(self._signed_logins)

    def check(self, request: Request, paths: Paths, now: int) -> Grant | Reply:
        """`now` is in nanoseconds since the epoch."""
        headers = request.headers
        host = headers.get(b"host", b"")
        site = self._site(host)
        if site is None:
            return self._forbid(request, paths, now, b"host")
        if b"origin" in headers and not _is_own_origin(request, site):
            return self._forbid(request, paths, now, b"origin")
        if headers.get(b"sec-fetch-site") not in _OWN_SITE and not _is_link_to_page(request, paths):
            return self._forbid(request, paths, now, b"sec-fetch-site")

        tokens = _offered_tokens(request)
        if len(tokens) == 1 and self.is_token(tokens[0]):
            return self._exchange(request, site, now)
        has_stale_token = bool(tokens) and self._is_meant_for_us(tokens, request, paths)

        grant = self._grant(host, headers.get(b"cookie", b""), request.user, now)
        if grant is not None:
            return self.replies.to_landing if has_stale_token else grant
        if not has_stale_token and _reads_public_path(request, paths):
            return PUBLIC
        return self.replies.sign_in_page if _wants_page(request, paths) else UNAUTHORIZED

    def upholds(self, grant: Grant, now: int) -> bool:
        """Whether a request that began under `grant`, perhaps of an earlier policy, goes on."""
        return grant is PUBLIC or self._grant(grant.host, grant.cookie, grant.user, now) is not None

    def is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.encode(errors="replace"), self.token.encode())

    def _trusted_site(self, host: bytes) -> _Site | None:
        authority = parse_authority(host)
        if authority is None:
            return None
        entries = {(authority.hostname, None), (authority.hostname, authority.port or 80)}
        if not authority.is_loopback and entries.isdisjoint(self.rules.trusted_hosts):
            return None
        text = str(authority)
        return _Site(authority.hostname, text, cookie_name(text), _origins_of(authority))

    def _grant(self, host: bytes, cookies: bytes, user: User, now: int) -> Grant | None:
        for login in self._logins(host, cookies):
            if login.user == user and login.start <= now < login.end:
                return login
        return None

    def _signed_logins(self, host: bytes, cookies: bytes) -> tuple[Grant, ...]:
        site = self._site(host)
        if site is None:
            return ()
        ours = self._verified(cookies)
        # An exchange that another site began sees no Strict cookies, so replies prune them too.
        surplus = _surplus(site, ours)
        return tuple(
            Grant(host, cookie, claims.user, *_span(claims), surplus)
            for cookie, claims in ours
            if claims.authority == site.authority
            and claims.expires_at - claims.issued_at <= self.rules.lifetime_ms
        )

    def _verified(self, cookies: bytes) -> list[tuple[bytes, Claims]]:
        """Return each `name=value` that this secret signed, for whichever authority."""
        found = ((name, value, self.signer.verify(value)) for name, value in find_cookies(cookies))
        return [
            (b"%s=%s" % (name, value), claims)
            for name, value, claims in found
            if claims is not None and name == cookie_name(claims.authority)
        ]

    def _exchange(self, request: Request, site: _Site, now: int) -> SignedIn:
        issued_at, lifetime = now // NS_PER_MS, self.rules.lifetime_ms
        claims = Claims(1, site.authority, issued_at, issued_at + lifetime, request.user)
        cookie = set_cookie(site.cookie_name, self.signer.sign(claims), lifetime, claims.expires_at)
        surplus = _surplus(site, self._verified(request.headers.get(b"cookie", b"")))
        reply = self.replies.signed_in_page if _accepts_html(request) else self.replies.to_landing
        headers = (*reply.headers, (b"set-cookie", cookie), *surplus)
        return SignedIn(reply.status, headers, reply.body)

    def _is_meant_for_us(self, tokens: list[str], request: Request, paths: Paths) -> bool:
        if request.query == self.replies.landing_query:
            return False  # Sending it to the landing path would never end.
        return not paths.owns_token_parameter or any(map(is_token_shaped, tokens))

    def _forbid(self, request: Request, paths: Paths, now: int, header: bytes) -> Reply:
        page = UNKNOWN_HOST_PAGE if header == b"host" else OTHER_SITE_PAGE
        reply = page if _wants_page(request, paths) else FORBIDDEN
        for _, claims in self._verified(request.headers.get(b"cookie", b"")):
            if claims.user == request.user and now in range(*_span(claims)):
                return Distrusted(reply.status, reply.headers, reply.body, _cause(request, header))
        return reply


def _span(claims: Claims) -> tuple[int, int]:
    return claims.issued_at * NS_PER_MS, claims.expires_at * NS_PER_MS


def _origins_of(authority: Authority) -> frozenset[bytes]:
    origins = [f"http://{authority}", f"http://{authority.hostname}:{authority.port or 80}"]
    if not authority.is_loopback:
        # A proxy in front of a trusted host may speak TLS to the browser.
        port = "" if authority.port in (None, 443) else f":{authority.port}"
        origins.append(f"https://{authority.hostname}{port}")
    return frozenset(origin.encode() for origin in origins)


def _is_own_origin(request: Request, site: _Site) -> bool:
    origin = request.headers[b"origin"]
    if origin == b"null":
        # A page with `no-referrer` posts its own forms this way.
        return request.headers.get(b"sec-fetch-site") == b"same-origin"
    return origin.lower() in site.origins


def _is_link_to_page(request: Request, paths: Paths) -> bool:
    return (
        request.method == "GET"
        and request.headers.get(b"sec-fetch-mode") == b"navigate"
        and request.headers.get(b"sec-fetch-dest") == b"document"
        and not paths.is_api(request.path)
    )


def _offered_tokens(request: Request) -> list[str]:
    if not request.query or (request.method, request.path) != ("GET", "/"):
        return []
    parameters = parse_qsl(request.query.decode("latin-1"), keep_blank_values=True)
    return [value for name, value in parameters if name == "token"]


def _reads_public_path(request: Request, paths: Paths) -> bool:
    return (
        request.method in ("GET", "HEAD")
        and paths.is_public(request.path)
        and is_plain_path(request.path)
        and request.raw_path in (None, request.path.encode())
    )


def _surplus(site: _Site, ours: list[tuple[bytes, Claims]]) -> tuple[Header, ...]:
    """Expire our oldest cookies for this hostname's other ports, but never the one in use."""
    issued: dict[str, int] = {}
    for _, claims in ours:
        if claims.authority != site.authority:
            authority = parse_authority(claims.authority.encode())
            if authority and authority.hostname == site.hostname:
                issued[claims.authority] = claims.issued_at
    oldest = sorted(issued, key=issued.__getitem__, reverse=True)[COOKIES_KEPT - 1 :]
    return tuple((b"set-cookie", set_cookie(cookie_name(each), b"", 0, 0)) for each in oldest)


def _accepts_html(request: Request) -> bool:
    return b"text/html" in request.headers.get(b"accept", b"").lower()


def _wants_page(request: Request, paths: Paths) -> bool:
    return request.method != WEBSOCKET and _accepts_html(request) and not paths.is_api(request.path)


def _cause(request: Request, header: bytes) -> str:
    def quoted(name: bytes) -> str:
        return ascii(request.headers.get(name, b"")[:_MAX_QUOTED_BYTES].decode("latin-1"))

    if header == b"host":
        return f"its Host, {quoted(b'host')}, is not trusted. To allow it, use --trusted-host"
    return (
        f"its {header.decode().title()} is {quoted(header)}, so it did not come from the tool's "
        f"own pages at {quoted(b'host')}. Serve them from there, or through a proxy that leaves "
        "Host as it is"
    )
