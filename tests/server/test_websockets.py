import asyncio
import threading

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hostlatch.messages.asgi import USER_KEY
from hostlatch.messages.http import OWNER
from hostlatch.server.wsgi_bridge import as_asgi
from tests.apps.bare_asgi import echo, sending
from tests.support.embedded import LOOPS, UPGRADE, read_until
from tests.support.processes import eventually

ACCEPT = {"type": "websocket.accept"}
MEBIBYTE = bytes(1 << 20)


def close_of(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(20)
    return closed.value.rcvd.code, closed.value.rcvd.reason


def test_messages_keep_their_type_and_content(serve):
    socket = serve(echo).websocket(max_size=None)
    for message in ("é", "", b"", b"\xff", MEBIBYTE * 3):
        socket.send(message)
        assert socket.recv(20) == message
    socket.send(["in ", "three ", "pieces"])
    assert socket.recv(20) == "in three pieces"


def test_the_handshake_passes_whole_both_ways(serve):
    seen = {}

    async def app(scope, receive, send):
        seen.update(scope, first=await receive())
        await send(ACCEPT | {"subprotocol": "b", "headers": [(b"set-cookie", b"Name=Value")]})
        seen["last"] = await receive()

    socket = serve(app).websocket("/a%20b?q", {"x-long": "x" * 50_000}, subprotocols=["a", "b"])
    assert (socket.subprotocol, socket.response.headers["set-cookie"]) == ("b", "Name=Value")
    socket.close(4000, "bye")
    eventually(lambda: "last" in seen)
    assert (seen["path"], seen["query_string"], seen["subprotocols"]) == ("/a b", b"q", ["a", "b"])
    assert (seen[USER_KEY], len(dict(seen["headers"])[b"x-long"])) == (OWNER, 50_000)
    assert seen["first"] == {"type": "websocket.connect"}
    assert seen["last"] == {"type": "websocket.disconnect", "code": 4000, "reason": "bye"}


def test_a_refusal_is_an_ordinary_reply(serve, caplog):
    server = serve(sending({"type": "websocket.close"}))
    assert server.ask("GET /", *UPGRADE).status == 403
    assert server.ask("GET /", *UPGRADE[:-1]).status == 400
    refused = server.ask("GET /", *UPGRADE, signed_in=False)
    assert (refused.status, refused.body) == (401, b"unauthorized")
    assert len(refused.headers.get_all("content-length")) == 1
    assert caplog.text == ""


def test_the_close_code_says_how_it_ended(serve):
    async def failing(scope, receive, send):
        await send(ACCEPT)
        raise ValueError

    closing = sending(ACCEPT, {"type": "websocket.close", "code": 4321, "reason": "why"})
    assert close_of(serve(closing).websocket()) == (4321, "why")
    assert close_of(serve(sending(ACCEPT)).websocket())[0] == 1000
    assert close_of(serve(failing).websocket())[0] == 1011

    server = serve(echo, 100)
    too_large, not_text, left_open = (server.websocket() for _ in range(3))
    too_large.send(bytes(101))
    not_text.send(b"\xff", text=True)
    assert (close_of(too_large)[0], close_of(not_text)[0]) == (1009, 1007)
    server.stop()
    assert close_of(left_open)[0] == 1012


def test_pings_are_answered_while_the_app_is_busy(serve):
    done = threading.Event()

    async def busy(scope, receive, send):
        await send(ACCEPT)
        await asyncio.to_thread(done.wait, 60)

    socket = serve(busy).websocket()
    for _ in range(3):
        socket.send("unread")
        assert socket.ping().wait(20)
    done.set()


@pytest.mark.slow
@pytest.mark.parametrize("serve", [LOOPS["usual loop"]], indirect=True, ids=["usual loop"])
def test_a_minute_without_reading_on_either_side_closes_nothing(serve):
    async def busy(scope, receive, send):
        await receive()
        await send(ACCEPT)
        await asyncio.sleep(61)
        await send({"type": "websocket.send", "text": (await receive())["text"]})

    server = serve(busy)
    client = server.connect(server.head("GET /", *UPGRADE))
    read_until(client, b"\r\n\r\n")
    client.sendall(b"\x81\x82\0\0\0\0hi")
    client.settimeout(90)
    assert read_until(client, b"hi") == b"\x81\x02hi"


def test_a_side_that_does_not_read_holds_the_other_back(serve):
    sent = []

    async def flooding(scope, receive, send):
        await send(ACCEPT)
        while True:
            await send({"type": "websocket.send", "bytes": MEBIBYTE})
            sent.append(1)

    server = serve(flooding)
    client = server.connect(server.head("GET /", *UPGRADE))
    read_until(client, b"\r\n\r\n")
    client.settimeout(0.3)
    frame = b"\x82\xff" + len(MEBIBYTE).to_bytes(8) + bytes(4) + MEBIBYTE
    with pytest.raises(TimeoutError):
        any(client.sendall(frame) for _ in range(100))
    assert 0 < len(sent) < 50


def test_a_wsgi_app_says_once_why_it_has_no_websockets(serve, caplog):
    server = serve(as_asgi(None))
    for _ in range(2):
        with pytest.raises(InvalidStatus, match="403"):
            server.websocket()
    assert caplog.text.count("WSGI has no way to carry one") == 1
