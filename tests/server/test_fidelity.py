"""The server changes neither a request nor a reply."""

import asyncio
import contextvars
import socket
import sys
import threading
from http.client import IncompleteRead

import pytest

from hostlatch.messages.asgi import USER_KEY
from hostlatch.messages.http import OWNER
from hostlatch.server.wsgi_bridge import as_asgi
from tests.apps.bare_asgi import body, echo, length, sending, start
from tests.support.embedded import read_reply, read_to_end, read_until
from tests.support.processes import eventually

H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
CHUNKED = "Transfer-Encoding: chunked"


def test_an_offer_of_http_2_is_declined_and_the_body_arrives(serve):
    server = serve(echo)
    large = b"x" * 700_000
    client = server.connect()
    for framing, sent, expected in [
        ("Content-Length: 5", b"hello", b"hello"),
        (CHUNKED, b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n", b"hello"),
        (f"Content-Length: {len(large)}", large, large),
        ("Accept: */*", b"", b""),
    ]:
        client.sendall(server.head("POST /", *H2C, framing) + sent)
        assert read_reply(client).body == expected
    assert server.ask("CONNECT /").status == 400


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ([start(200, length(2)), body(b"ok")], b"\r\n\r\nok"),
        ([start(200, length(2)), body(b"ok", more=True)], b"\r\n\r\nok"),
        ([start(200, length(0))], b"\r\n\r\n"),
        ([start(), body(b"ok")], b"2\r\nok\r\n0\r\n\r\n"),
        ([start(), body(b"event", more=True)], b"5\r\nevent\r\n"),
        ([start()], b"chunked\r\n\r\n"),
    ],
)
def test_what_the_app_has_sent_arrives_while_it_blocks_the_loop(serve, reply, ending):
    arrived = threading.Event()

    async def app(scope, receive, send):
        await sending(*reply)(scope, receive, send)
        arrived.wait(60)

    server = serve(app)
    try:
        assert read_until(server.connect(server.head()), ending).startswith(b"HTTP/1.1 200 OK")
    finally:
        arrived.set()


@pytest.mark.slow
@pytest.mark.parametrize("app", ["asgi", "wsgi"])
def test_a_reply_survives_an_app_that_exits_at_once(launch, app):
    assert launch("serve", f"exiting:{app}").client.get("/").text == "goodbye"


def test_a_client_that_half_closes_gets_every_reply(serve):
    async def slow_echo(scope, receive, send):
        await asyncio.sleep(0.002)
        await echo(scope, receive, send)

    server = serve(slow_echo)
    request = server.head("POST /", "Content-Length: 3") + b"one"
    for count in [1, 3] * 20:
        client = server.connect(request * count)
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client).count(b"\r\n\r\none") == count


@pytest.mark.parametrize("headers", [["Sec-Fetch-Mode: cors"], ["Content-Length: 9"]])
def test_a_browser_or_an_upload_that_stops_sending_has_left(serve, headers):
    heard = []

    async def app(scope, receive, send):
        while "http.disconnect" not in heard:
            heard.append((await receive())["type"])

    server = serve(app)
    server.connect(server.head("POST /", *headers)).shutdown(socket.SHUT_WR)
    eventually(lambda: "http.disconnect" in heard)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a close from a half-close")
def test_the_app_hears_at_once_that_a_client_has_closed(serve):
    heard = []

    async def app(scope, receive, send):
        heard.append((await receive())["type"])
        heard.append((await receive())["type"])

    server = serve(app)
    with server.connect(server.head() * 2):
        eventually(lambda: heard)
    eventually(lambda: heard == ["http.request", "http.disconnect"])


def test_small_writes_are_not_held_back_by_the_kernel(serve):
    server = serve(echo)
    server.websocket()
    eventually(lambda: server.connection_count == 1)
    (connection,) = server.server.server_state.connections
    accepted = connection.transport.get_extra_info("socket")
    assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_trailer_is_no_header(serve):
    seen = []

    async def app(scope, receive, send):
        await echo(scope, receive, send)
        seen.extend(name for name, _ in scope["headers"])

    server = serve(app)
    with_cookie = f"0\r\nCookie: {server.cookie}\r\n\r\n".encode()
    assert server.ask("POST /", CHUNKED, body=with_cookie, signed_in=False).status == 401
    assert server.ask("POST /", CHUNKED, body=b"1\r\na\r\n0\r\nLate: 1\r\n\r\n").body == b"a"
    assert eventually(lambda: seen) == [b"host", b"cookie", b"transfer-encoding"]


@pytest.mark.parametrize("headers", [[], [(b"Transfer-Encoding", b"chunked")]])
def test_an_http_1_0_client_gets_no_chunks(serve, headers):
    server = serve(sending(start(200, *headers), body(b"one ", more=True), body(b"two")))
    head, _, content = read_to_end(server.connect(server.head(version="1.0"))).partition(
        b"\r\n\r\n"
    )
    assert (content, b"chunked" in head) == (b"one two", False)
    assert server.ask().body == b"one two"


@pytest.mark.parametrize(("method", "status"), [("GET", 304), ("GET", 204), ("HEAD", 200)])
@pytest.mark.parametrize("content", [[], [b"12345"]])
def test_a_reply_without_a_body_may_state_a_length(serve, caplog, method, status, content):
    def app(environ, start_response):
        start_response(f"{status} X", [("Content-Length", "5"), ("Date", "the app's own")])
        return content

    server = serve(as_asgi(app))
    client = server.connect()
    for _ in range(2):
        client.sendall(server.head(f"{method} /"))
        head = read_until(client, b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 %d" % status)
        assert (b"content-length: 5" in head, head.count(b"date: ")) == (True, 1)
    assert caplog.text == ""


@pytest.mark.parametrize("connection", ["close", "keep-alive"])
def test_an_early_reply_reaches_a_client_that_sends_its_whole_body_first(serve, connection):
    server = serve(sending(start(413, length(0)), body()))
    headers = (f"Connection: {connection}", "Content-Length: 20000000")
    assert server.ask("PUT /", *headers, body=bytes(20_000_000)).status == 413


def test_a_client_that_asks_before_it_uploads_is_told(serve):
    server = serve(echo)
    headers = ("Expect: 100-continue", "Content-Length: 2")
    client = server.connect(server.head("PUT /", *headers))
    assert read_until(client, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
    client.sendall(b"ok")
    assert read_reply(client).body == b"ok"
    refused = server.ask("PUT /", *headers, signed_in=False)
    assert (refused.status, refused.headers["connection"]) == (401, "close")


def test_a_faulty_reply_never_looks_whole(serve, caplog):
    for header in [(b"x", b"a\r\nset-cookie: b"), (b"x y", b"a")]:
        assert serve(sending(start(200, header), body())).ask().status == 500
    for last in (b"", b"too much"):
        with pytest.raises(IncompleteRead):
            serve(sending(start(200, length(3)), body(b"a", more=True), body(last))).ask()
    with pytest.raises(IncompleteRead):
        serve(sending(start(200, length(3)))).ask()
    assert "does not match its Content-Length" in caplog.text


def test_a_stream_that_never_waits_lets_go_when_its_client_leaves(serve):
    async def app(scope, receive, send):
        await send(start())
        while scope["path"] == "/endless":
            await send(body(b"x" * 1000, more=True))
        await send(body(b"served"))

    server = serve(app)
    with server.connect(server.head("GET /endless")) as client:
        assert client.recv(100)
    eventually(lambda: server.connection_count == 0)
    assert server.ask().body == b"served"


def test_each_request_knows_its_user_and_has_its_own_context(serve):
    variable = contextvars.ContextVar("variable", default="clean")

    async def app(scope, receive, send):
        text = f"<{scope[USER_KEY]} {variable.get()}>"
        variable.set("used")
        await sending(start(), body(text.encode()))(scope, receive, send)

    server = serve(app)
    client = server.connect(server.head() + server.head("GET /", "Connection: close"))
    assert read_to_end(client).count(f"<{OWNER} clean>".encode()) == 2


def test_a_wsgi_app_gets_the_whole_environment(serve):
    seen = {}

    def app(environ, start_response):
        seen.update(environ)
        start_response("200 OK", [])
        return []

    server = serve(as_asgi(app))
    headers = ("Cookie: b=2", "X-Many: 1", "X-Many: caf\xe9", "Content-Type: text/x")
    server.ask("POST /a%20b?q=%20", *headers)
    expected = {
        "REQUEST_METHOD": "POST",
        "PATH_INFO": "/a b",
        "QUERY_STRING": "q=%20",
        "SERVER_PORT": str(server.port),
        "REMOTE_ADDR": "127.0.0.1",
        "CONTENT_TYPE": "text/x",
        "HTTP_COOKIE": f"{server.cookie}; b=2",
        "HTTP_X_MANY": "1,caf\xe9",
        USER_KEY: OWNER,
    }
    assert {key: seen[key] for key in expected} == expected
