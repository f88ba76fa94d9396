import base64
import hashlib
import queue
import re
import threading
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.embedded import UPGRADE, read_to_end, read_until
from tests.support.processes import eventually

GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def accept(connection, head, then=b""):
    key = re.search(rb"sec-websocket-key: (\S+)", head)[1]
    proof = base64.b64encode(hashlib.sha1(key + GUID).digest())
    switching = b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    connection.sendall(switching + b"Sec-WebSocket-Accept: " + proof + b"\r\n\r\n" + then)


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(20)
    return closed.value.rcvd.code


@pytest.mark.parametrize("compression", [None, "deflate"])
def test_a_message_of_any_size_passes_both_ways(proxy_to, cleanup, compression):
    def echo(socket):
        for message in socket:
            socket.send(message)

    tool = cleanup.enter_context(serve(echo, "127.0.0.1", 0, max_size=None))
    threading.Thread(target=tool.serve_forever, daemon=True).start()
    proxy = proxy_to(b"")
    proxy.tool.port = tool.socket.getsockname()[1]
    size = 1 << 20 if compression else 17 << 20
    with proxy.websocket(max_size=None, compression=compression) as socket:
        assert bool(socket.protocol.extensions) == bool(compression)
        for message in ("", "é" * 200_000, hashlib.shake_128().digest(size)):
            socket.send(message)
            assert socket.recv(30) == message
        assert socket.ping().wait(20)
    assert socket.close_code == 1000


@pytest.mark.parametrize("arrived", [0, 5, 300_000])
def test_an_ended_login_closes_with_1008_even_within_a_frame(proxy_to, arrived):
    frames = b"\x81\x02hi" + b"\x82\x7f" + (10**6).to_bytes(8) + bytes(arrived)
    proxy = proxy_to(lambda to, head: accept(to, head, frames))
    socket = proxy.websocket()
    assert socket.recv(20) == "hi"
    proxy.end_logins()
    assert close_code(socket) == 1008
    eventually(lambda: proxy.tool.accepted[0].fileno() == -1)


@pytest.mark.parametrize(
    ("last", "code"), [(b"", 1011), (b"\x81\x82", 1011), (b"\x88\x02\x0f\xa0", 4000)]
)
def test_the_client_learns_how_the_tool_ended(proxy_to, last, code):
    proxy = proxy_to(lambda connection, head: accept(connection, head, last) or True)
    assert close_code(proxy.websocket()) == code


def test_the_clients_last_bytes_reach_the_tool(proxy_to):
    heard = queue.Queue()
    proxy = proxy_to(lambda to, head: accept(to, head) or heard.put(read_to_end(to)))
    frames = b"\x81\x82\0\0\0\0hi" * 100_000
    with proxy.connect(proxy.head("GET /", *UPGRADE)) as client:
        read_until(client, b"\r\n\r\n")
        client.sendall(frames)
    assert heard.get(timeout=20) == frames


def test_bytes_behind_a_handshake_reach_the_tool_only_once_it_accepts(proxy_to):
    heard = queue.Queue()

    def answer(connection, head):
        if b"/yes" in head:
            accept(connection, head)
            heard.put(read_until(connection, b"\r\n\r\n"))
        else:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            heard.put(read_to_end(connection))

    proxy = proxy_to(answer)
    early = b"GET /unchecked HTTP/1.1\r\n\r\n"
    for path, expected in [("/no", b""), ("/yes", early)]:
        proxy.connect(proxy.head(f"GET {path}", *UPGRADE) + early)
        assert heard.get(timeout=20) == expected


def test_no_frame_reaches_the_tool_after_the_login_has_ended(proxy_to):
    heard = queue.Queue()
    proxy = proxy_to(lambda to, head: accept(to, head) or heard.put(read_to_end(to)))
    socket = proxy.websocket()
    proxy.end_logins()
    with suppress(ConnectionClosed):
        socket.send("too late")
    assert (close_code(socket), heard.get(timeout=20)) == (1008, b"")


def test_a_refused_handshake_is_relayed(proxy_to):
    proxy = proxy_to(b"HTTP/1.1 418 No\r\nX-Why: tea\r\nContent-Length: 2\r\n\r\n\xff\xfe")
    refusal = proxy.ask("GET /", *UPGRADE)
    assert (refusal.status, refusal.headers["x-why"], refusal.body) == (418, "tea", b"\xff\xfe")
    assert proxy_to(lambda *_: True).ask("GET /", *UPGRADE).status == 502
    assert proxy.ask("GET /", *UPGRADE, signed_in=False).status == 401
    assert len(proxy.tool.heads) == 1
