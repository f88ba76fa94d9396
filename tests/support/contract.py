"""The one table of trust and cookie cases, sent over real sockets to every way in."""

import socket
import time
from dataclasses import dataclass
from http.client import HTTPResponse

import yaml

from tests.support.cookies import cookie_for, unb64

ADMITTED = "admitted"
TRUSTED_HOST = "devbox.test"
DAY = 86_400_000
HANDSHAKE = [
    ("Connection", "Upgrade"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "AAECAwQFBgcICQoLDA0ODw=="),
]


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes


def begin_request(port, method, target, headers, body=b""):
    """Send a request and return its connection. `port` may be a connection already."""
    if method == "WEBSOCKET":
        method, headers = "GET", headers + HANDSHAKE
    elif body:
        headers = [*headers, ("Content-Type", "application/json"), ("Content-Length", len(body))]
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
    is_open = isinstance(port, socket.socket)
    connection = port if is_open else socket.create_connection(("127.0.0.1", port), timeout=20)
    connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
    return connection


def raw_request(port, method, target, headers, body=b""):
    with (
        begin_request(port, method, target, headers, body) as connection,
        HTTPResponse(connection, method=method) as response,
    ):
        response.begin()
        return Answer(response.status, response.headers, response.read())


def secret_in(home):
    stored = yaml.safe_load((home / ".credentials.yaml").read_text())
    return unb64(stored["records"]["client-connection/browser-session"]["payload"]["secret"])


def cases(port, secret, token):
    """Return {name: (expected, headers)}."""
    own = f"127.0.0.1:{port}"
    now = time.time_ns() // 1_000_000
    valid = cookie_for(secret, own)
    name = valid.partition("=")[0]
    host, cookie = ("Host", own), ("Cookie", valid)

    def at(authority, spelled=None):
        return [("Host", spelled or authority), ("Cookie", cookie_for(secret, authority))]

    def dated(issued, expires):
        return [host, ("Cookie", cookie_for(secret, own, issuedAt=issued, expiresAt=expires))]

    def fetch(site, mode="cors", dest="empty"):
        metadata = [("Sec-Fetch-Site", site), ("Sec-Fetch-Mode", mode), ("Sec-Fetch-Dest", dest)]
        return [host, cookie, *metadata]

    admitted = {
        "a valid cookie": [host, cookie],
        "own origin": [*fetch("same-origin"), ("Origin", f"http://{own}")],
        "localhost": at(f"localhost:{port}"),
        "upper case": at(f"localhost:{port}", f"LocalHost:{port}"),
        "a name under localhost": at(f"tool.localhost:{port}"),
        "IPv6 loopback": at(f"[::1]:{port}"),
        "a forwarded port": at("localhost:9000"),
        "the default port": at("localhost", "localhost:80"),
        "a trusted host": at(f"{TRUSTED_HOST}:{port}"),
        "a form on a no-referrer page": [*fetch("same-origin"), ("Origin", "null")],
        "a trusted host behind TLS": [*at(TRUSTED_HOST), ("Origin", f"https://{TRUSTED_HOST}")],
        "other apps' cookies": [host, ("Cookie", f'a={{"b": "c;d"}}; bare; \xe9=\xff; {valid}')],
        "several Cookie headers": [host, ("Cookie", "a=b"), cookie, ("Cookie", "c=d")],
        "a planted cookie first": [host, ("Cookie", f"{cookie_for(b'x', own)}; {valid}")],
        "forwarding headers": [host, cookie, ("X-Forwarded-Host", "evil.test")],
    }
    unauthorized = {
        "no cookie": [host],
        "forged localhost": [("Host", "localhost")],
        "the token as a bearer": [host, ("Authorization", f"Bearer {token}")],
        "the token as the cookie": [host, ("Cookie", f"{name}={token}")],
        "another secret": [host, ("Cookie", cookie_for(b"x" * 32, own))],
        "another port's cookie": [host, ("Cookie", cookie_for(secret, "127.0.0.1:1"))],
        "another user's cookie": [host, ("Cookie", cookie_for(secret, own, user=60001))],
        "an unknown user's cookie": [host, ("Cookie", cookie_for(secret, own, user="unknown"))],
        "a cut signature": [host, ("Cookie", valid[:-1])],
        "garbage": [host, ("Cookie", f"{name}=v1.\xff.%00;;;==")],
        "expired": dated(now - DAY, now - 1),
        "from the future": dated(now + DAY, now + 2 * DAY),
        "too long a lifetime": dated(now - 1000, now + 31 * DAY),
    }
    forbidden = {
        "a rebound name": at(f"evil.test:{port}"),
        "a rebound name, signed out": [("Host", "evil.test")],
        "a name that only starts with localhost": at("localhost.evil.test"),
        "a name that only starts with 127": at("127.0.0.1.evil.test"),
        "a short IPv4 spelling": at(f"127.1:{port}"),
        "the wildcard address": at(f"0.0.0.0:{port}"),
        "user info": at(own, f"user@{own}"),
        "forwarding headers that claim loopback": [*at("evil.test"), ("X-Forwarded-Host", own)],
        "another origin": [host, cookie, ("Origin", "http://evil.test")],
        "another origin, in odd case": [
            ("host", own),
            ("cookie", valid),
            ("ORIGIN", "http://a.test"),
        ],
        "another port's origin": [host, cookie, ("Origin", "http://127.0.0.1:1")],
        "another scheme's origin": [host, cookie, ("Origin", f"https://{own}")],
        "a null origin": [host, cookie, ("Origin", "null")],
        "a cross-site fetch": fetch("cross-site"),
        "a same-site fetch": fetch("same-site"),
        "a frame on another site": fetch("cross-site", "navigate", "iframe"),
    }
    groups = [(ADMITTED, admitted), (401, unauthorized), (403, forbidden)]
    return {name: (expected, rows[name]) for expected, rows in groups for name in rows}


def assert_refusals(server, secret, method, path, body=b""):
    for name, (expected, headers) in cases(server.port, secret, server.token).items():
        if expected != ADMITTED:
            answer = raw_request(server.port, method, path, headers, body)
            word = {401: b"unauthorized", 403: b"forbidden"}[expected]
            if (name, answer.status) != ("user info", 400):  # Some servers refuse it themselves.
                assert (answer.status, answer.body) == (expected, word), (name, method, path)
    own = ("Host", server.authority)
    if (method, path) != ("GET", "/"):
        with_token = raw_request(server.port, method, f"{path}?token={server.token}", [own], body)
        assert with_token.status == 401
    for hosts in ([], [own, own], [own, ("Host", "evil.test")]):
        headers = [*hosts, ("Cookie", cookie_for(secret, server.authority))]
        assert raw_request(server.port, method, path, headers, body).status in (400, 403)


def assert_admissions(server, secret, method, path, body=b""):
    for name, (expected, headers) in cases(server.port, secret, server.token).items():
        if expected == ADMITTED:
            answer = raw_request(server.port, method, path, headers, body)
            assert answer.status == (101 if method == "WEBSOCKET" else 200), (name, method, path)


def assert_contract(server, secret, method, path):
    # Admissions first, so that the refusals meet a warm cache.
    assert_admissions(server, secret, method, path)
    assert_refusals(server, secret, method, path)
