import re
import socket
import struct
import threading
from http.client import IncompleteRead

import psutil
import pytest

from tests.support.embedded import UPGRADE, read_reply, read_to_end, read_until
from tests.support.processes import eventually

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
STRAY = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"
CHUNKS = b"\r\n\r\n2\r\nok\r\n0\r\n\r\n"


def test_a_connection_is_used_again_and_closed_when_idle(proxy_to):
    proxy = proxy_to(OK)
    assert [proxy.ask().body for _ in range(3)] == [b"ok"] * 3
    assert len(proxy.tool.accepted) < 3
    eventually(lambda: all(each.fileno() == -1 for each in proxy.tool.accepted))


def test_a_request_keeps_its_bytes(proxy_to):
    proxy = proxy_to(OK)
    assert proxy.ask("OPTIONS *", "X-Name: caf\xe9", "X-Name: 2").status == 200
    assert proxy.tool.heads[0].startswith(b"OPTIONS * HTTP/1.1\r\n")
    assert proxy.tool.heads[0].endswith(b"\r\nx-name: caf\xe9\r\nx-name: 2\r\n\r\n")
    proxy.ask(f"GET /?next=%2F%3Ftoken%3D{proxy.gate.token}&a=1")
    assert proxy.tool.heads[1].startswith(b"GET /?next=%2F%3Ftoken%3D&a=1 ")


def test_a_body_keeps_its_framing_whatever_connection_names(proxy_to):
    bodies = []

    def answer(connection, head):
        bodies.append(read_until(connection, b"0\r\n\r\n" if b"chunked" in head else b"hi"))
        connection.sendall(OK)

    proxy = proxy_to(answer)
    proxy.ask("PUT /", "Connection: content-length", "Content-Length: 2", body=b"hi")
    proxy.ask("PUT /", "Transfer-Encoding: chunked", body=b"2\r\nhi\r\n0\r\n\r\n")
    assert b"content-length: 2\r\n" in proxy.tool.heads[0]
    assert bodies == [b"hi", b"2\r\nhi\r\n0\r\n\r\n"]


def test_half_an_upload_never_looks_whole(proxy_to):
    received = []

    def answer(connection, head):
        received.append(read_until(connection, b"hi\r\n"))
        received.append(read_to_end(connection))

    proxy = proxy_to(answer)
    with proxy.connect(proxy.head("PUT /", "Transfer-Encoding: chunked") + b"2\r\nhi\r\n"):
        eventually(lambda: received)
    eventually(lambda: received == [b"2\r\nhi\r\n", b""])


@pytest.mark.parametrize(
    ("method", "status", "deliveries"),
    [("PUT", 502, 1), ("DELETE", 502, 1), ("POST", 502, 1), ("GET", 200, 2)],
)
def test_only_a_safe_request_is_sent_again(proxy_to, monkeypatch, method, status, deliveries):
    monkeypatch.setattr("hostlatch.wrap.proxy.pool.KEEP_SECONDS", 60)

    def drop_the_second(connection, head):
        return len(proxy.tool.heads) == 2 or connection.sendall(OK)

    proxy = proxy_to(drop_the_second)
    proxy.ask()
    assert proxy.ask(f"{method} /").status == status
    assert len(proxy.tool.heads) == 1 + deliveries


@pytest.mark.parametrize("closes", [True, False])
def test_a_refusal_of_an_unread_upload_arrives(proxy_to, closes):
    def refuse(connection, head):
        connection.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 3\r\n\r\nbig")
        return closes or read_to_end(connection)

    proxy = proxy_to(refuse)
    for _ in range(20):
        reply = proxy.ask("POST /", "Content-Length: 5000000", body=bytes(5_000_000))
        assert (reply.status, reply.body) == (413, b"big")


def test_an_upload_that_was_refused_is_never_read_as_a_request(proxy_to, monkeypatch):
    monkeypatch.setattr("hostlatch.wrap.proxy.pool.KEEP_SECONDS", 60)
    refusal = b"HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n"
    proxy = proxy_to(lambda to, _: to.sendall(refusal) or read_to_end(to))
    for _ in range(2):
        assert proxy.ask("POST /", "Content-Length: 4", body=b"junk").status == 413
    assert len(proxy.tool.accepted) == 2


def test_a_client_that_asks_before_it_uploads_is_told(proxy_to):
    proxy = proxy_to(lambda to, _: read_until(to, b"hi") and to.sendall(OK))
    headers = ("Expect: 100-continue", "Content-Length: 2")
    client = proxy.connect(proxy.head("PUT /", *headers))
    assert read_until(client, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"hi")
    assert read_reply(client).body == b"ok"
    assert b"expect" not in proxy.tool.heads[0]
    refused = proxy.connect(proxy.head("PUT /", *headers, signed_in=False))
    assert read_to_end(refused).startswith(b"HTTP/1.1 401")


def test_each_request_of_a_pipeline_is_checked_and_answered_in_turn(proxy_to):
    proxy = proxy_to(OK)
    pair = proxy.head() + proxy.head("GET /closed", signed_in=False)
    client = proxy.connect(pair * 30)
    client.shutdown(socket.SHUT_WR)
    assert re.findall(rb"HTTP/1.1 (\d+)", read_to_end(client)) == [b"200", b"401"] * 30
    assert [head[:6] for head in proxy.tool.heads] == [b"GET / "] * 30


def test_a_fault_in_one_request_spares_the_others(proxy_to, monkeypatch, caplog):
    proxy = proxy_to(OK)
    for step in ("request_head", "returned_head", "request_head"):
        with monkeypatch.context() as patch:
            patch.setattr(f"hostlatch.wrap.proxy.relay.{step}", lambda *_: 1 / 0)
            assert proxy.ask().status == 500
        assert proxy.ask().body == b"ok"
    assert caplog.text.count("ZeroDivisionError") == 3


@pytest.mark.parametrize(
    ("reply", "is_reused"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok", False),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\n\r\nok", False),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked" + CHUNKS, False),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", False),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", False),
        (OK + STRAY, False),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked" + CHUNKS + STRAY, False),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked" + CHUNKS, True),
        (b"HTTP/1.1 200\nNo colon\nFolded: a\n b\nContent-Length : 2\n\nok", True),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK, True),
    ],
)
def test_an_odd_reply_is_read_as_a_browser_reads_it(proxy_to, monkeypatch, reply, is_reused):
    monkeypatch.setattr("hostlatch.wrap.proxy.pool.KEEP_SECONDS", 60)
    proxy = proxy_to(reply)
    for _ in range(2):
        answer = proxy.ask()
        assert (answer.status, answer.body) == (200, b"ok")
    assert len(proxy.tool.accepted) == (1 if is_reused else 2)


@pytest.mark.parametrize("length", [b"1 0", b"1\t0", b"+1", b"-1", b"", b"1" * 20])
def test_a_length_that_is_no_number_counts_for_nothing(proxy_to, length):
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %s\r\n\r\nup to the very end" % length
    assert proxy_to(lambda to, _: to.sendall(reply) or True).ask().body == b"up to the very end"


def test_a_reply_keeps_its_headers(proxy_to):
    fields = b"".join(b"x-%d: caf\xe9\r\n" % number for number in range(140)) + b"date: its own\r\n"
    hop = b"Connection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n"
    proxy = proxy_to(b"HTTP/1.1 799 Odd\r\n" + hop + fields + b"Content-Length: 2\r\n\r\nok")
    received = read_until(proxy.connect(proxy.head()), b"\r\n\r\nok")
    assert received.startswith(b"HTTP/1.1 799 \r\n" + fields + b"content-length: 2\r\n")
    assert received.count(b"date") == 1


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nok!",
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 300_000,
        b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\0\r\n\r\nok",
        b"SSH-2.0-OpenSSH\r\n",
    ],
    ids=lambda reply: reply[:24],
)
def test_what_a_browser_would_refuse_is_a_502(proxy_to, caplog, reply):
    assert proxy_to(reply).ask().status == 502
    assert "did not answer" in caplog.text


def test_a_late_stray_reply_is_discarded(proxy_to, monkeypatch):
    monkeypatch.setattr("hostlatch.wrap.proxy.pool.KEEP_SECONDS", 60)
    proxy = proxy_to(OK)
    for _ in range(20):
        assert proxy.ask("POST /").body == b"ok"
        latest = proxy.tool.accepted[-1]
        latest.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        latest.sendall(STRAY)


@pytest.mark.parametrize(
    ("start", "is_reset"),
    [
        (b"Content-Length: 9\r\n\r\npart", False),
        (b"Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n", False),
        (b"\r\npart", True),
    ],
)
def test_a_reply_that_breaks_off_never_looks_whole(proxy_to, start, is_reset):
    def answer(connection, head):
        connection.sendall(b"HTTP/1.1 200 OK\r\n" + start)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))
        return True

    proxy = proxy_to(answer)
    for _ in range(30):  # The end may come with the data, or after it.
        with pytest.raises(IncompleteRead):
            proxy.ask()


def test_a_reply_may_end_with_its_connection_and_is_passed_on_as_it_comes(proxy_to):
    seen = threading.Event()

    def answer(connection, head):
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nfirst")
        return seen.wait(20)

    proxy = proxy_to(answer)
    client = proxy.connect(proxy.head())
    read_until(client, b"first\r\n")
    seen.set()
    assert read_until(client, b"\r\n\r\n") == b"0\r\n\r\n"


def test_a_client_that_half_closes_is_answered(proxy_to):
    proxy = proxy_to(OK)
    client = proxy.connect(proxy.head())
    client.shutdown(socket.SHUT_WR)
    assert read_reply(client).body == b"ok"


@pytest.mark.slow
def test_what_clients_abandon_while_the_tool_stalls_is_released(proxy_to, caplog, cleanup):
    ended = threading.Event()
    proxy = proxy_to(lambda *_: ended.wait(60))
    cleanup.callback(ended.set)
    before = psutil.Process().num_fds()
    upload = ("PUT /", "Content-Length: 900000000")
    for request, size in [(("GET /",), 0), (("GET /", *UPGRADE), 0), (upload, 9), (upload, 10**8)]:
        count = len(proxy.tool.heads)
        with proxy.connect(proxy.head(*request)) as client:
            client.settimeout(0.3)
            try:
                client.sendall(bytes(size))
            except TimeoutError:
                assert size > 9
            eventually(lambda count=count: len(proxy.tool.heads) > count)
    held_by_the_tool = 4
    eventually(lambda: psutil.Process().num_fds() <= before + held_by_the_tool)
    assert (proxy.connection_count, caplog.text) == (0, "")


def test_requests_follow_a_tool_that_moves(proxy_to, scripted_tool):
    proxy = proxy_to(OK)
    assert proxy.ask().body == b"ok"
    moved = scripted_tool(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nmoved")
    proxy.tool.port, proxy.tool.authority = moved.port, moved.authority
    assert proxy.ask().body == b"moved"
    moved.close()
    assert proxy.ask().status == 502
