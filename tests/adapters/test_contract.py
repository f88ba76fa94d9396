"""The four adapters, `serve` and `run` behave alike."""

import hashlib
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.contract import (
    assert_contract,
    assert_refusals,
    begin_request,
    raw_request,
    secret_in,
)
from tests.support.cookies import cookie_for
from tests.support.processes import cli, eventually
from tests.support.ways_in import ASGI_WAYS, EVERY_WAY, LAUNCHED, SOCKET_WAYS

MEBIBYTE = bytes(range(256)) * 4096
every_way = pytest.mark.parametrize("way", EVERY_WAY)
pytestmark = pytest.mark.slow


@every_way
def test_the_contract_table(start_way, way, home):
    server, secret = start_way(way), secret_in(home)
    assert_contract(server, secret, "GET", "/")
    if way in SOCKET_WAYS:
        assert_contract(server, secret, "WEBSOCKET", "/ws")
    else:  # waitress drops Upgrade, which leaves an ordinary read of a public path.
        assert_refusals(server, secret, "WEBSOCKET", "/ws" if way == "waitress" else "/health")
    for method, path in [
        ("GET", "/docs"),
        ("GET", "/events"),
        ("GET", "/nope"),
        ("POST", "/health"),
    ]:
        assert_refusals(server, secret, method, path)

    def anonymous(target, host=server.authority):
        return raw_request(server.port, "GET", target, [("Host", host)]).status

    assert (anonymous("/health"), anonymous("/static/fast.py")) == (200, 200)
    assert anonymous("/health", "evil.test") == 403
    tricks = [
        "/static/../state",
        "/static/%2e%2e/state",
        "/static%2ffast.py",
        "/health/",
        "/%68ealth",
    ]
    assert [anonymous(trick) for trick in tricks] == [401] * len(tricks)

    server.client.get(f"/echo/x?token={server.token}")
    httpx.head(server.url)
    server.stop()
    assert server.output.count(server.token) == 2, "the token is in the announcement alone"
    # aiohttp logs a traceback of its own for each request that it cannot parse.
    assert server.output.count("Traceback") == server.output.count("aiohttp.http_exceptions.Bad")


@every_way
def test_the_app_is_undisturbed(start_way, way):
    server = start_way(way)
    client = server.client
    seen = client.get("/echo/reset?token=own", headers={"cookie": f"a=b; {server.cookie}"}).json()
    assert seen["target"] == "/echo/reset?token=own"
    assert dict(seen["headers"])["cookie"].startswith("a=b")

    expected = hashlib.sha256(MEBIBYTE * 20).hexdigest()
    assert client.put("/upload", content=iter([MEBIBYTE] * 20)).json() == expected
    assert hashlib.sha256(client.get("/download?mebibytes=20").content).hexdigest() == expected

    def page_headers(*own):
        reply = client.post("/reply", json=[["Content-Type", "text/html"], *own]).headers
        return reply.get_list("referrer-policy"), reply.get_list("content-security-policy")

    framing = "frame-ancestors 'self'"
    assert page_headers() == (["same-origin"], [framing])
    assert page_headers(["Content-Security-Policy", "img-src *"])[1] == ["img-src *", framing]
    own = [["Referrer-Policy", "origin"], ["Content-Security-Policy", "frame-ancestors 'none'"]]
    assert page_headers(*own) == (["origin"], ["frame-ancestors 'none'"])
    assert page_headers(["X-Frame-Options", "DENY"])[1] == []
    assert "referrer-policy" not in client.get("/health").headers

    server.stop()
    if way in ASGI_WAYS:
        assert "app started" in server.output
        assert "app stopped" in server.output


@every_way
def test_surplus_cookies_are_expired_on_any_signed_in_reply(start_way, way, home):
    server = start_way(way)
    pile = [cookie_for(secret_in(home), f"127.0.0.1:{port}") for port in range(1, 15)]
    reply = server.client.get("/health", headers={"cookie": "; ".join([*pile, server.cookie])})
    assert len(reply.headers.get_list("set-cookie")) == 3


@every_way
def test_streams_end_when_their_cookie_expires(start_way, way, home, cleanup):
    server = start_way(way)
    assert server.client.get("/health").status_code == 200
    expires = time.time() + 1.5
    brief = {"cookie": cookie_for(secret_in(home), server.authority, expiresAt=int(expires * 1000))}
    websocket = cleanup.enter_context(server.socket("/ws", brief)) if way in SOCKET_WAYS else None
    try:
        server.client.get("/events?silent=1", headers=brief).raise_for_status()
    except httpx.TransportError:
        # Only ASGI can end another's stream cleanly. Other servers are made to hang up.
        assert way not in [*ASGI_WAYS, "serve wsgi"]
    if websocket:
        with pytest.raises(ConnectionClosed, match="1008"):
            websocket.recv(10)
    assert time.time() >= expires - 0.01
    eventually(lambda: server.client.get("/state").json()["streams"] == 0)


@pytest.mark.parametrize("way", LAUNCHED)
@pytest.mark.parametrize("sized", [0, 1])
def test_a_download_that_is_revoked_never_looks_whole(start_way, way, sized):
    server = start_way(way)
    with server.client.stream("GET", f"/download?mebibytes=2000&sized={sized}") as download:
        assert cli("revoke").returncode == 0
        with pytest.raises(httpx.TransportError):
            download.read()
    assert "Traceback" not in server.output


@pytest.mark.parametrize("way", LAUNCHED)
def test_a_client_that_leaves_ends_its_stream_and_spoils_its_upload(start_way, way):
    server = start_way(way)
    with server.client.stream("GET", "/events") as events:
        assert next(events.iter_lines()) == "data: first"
    eventually(lambda: server.client.get("/state").json()["streams"] == 0)

    headers = [("Host", server.authority), ("Cookie", server.cookie), ("Content-Length", 2 << 20)]
    with begin_request(server.port, "PUT", "/upload", headers) as half:
        half.sendall(MEBIBYTE)
        eventually(lambda: server.client.get("/state").json()["streams"] == 1)
    eventually(lambda: server.client.get("/state").json()["streams"] == 0)
    assert server.client.get("/state").json()["uploads"] == []
