"""A login may end at any stage of a request. From then on, nothing passes in either direction."""

import asyncio
import queue
import threading
from http.client import IncompleteRead

import pytest

from tests.support.embedded import UPGRADE, read_reply, read_to_end, read_until
from tests.support.processes import eventually

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.mark.parametrize("kind", [[], UPGRADE], ids=["http", "websocket"])
def test_a_request_that_the_tool_has_not_answered_gets_401(proxy_to, kind):
    proxy = proxy_to(lambda to, _: read_to_end(to))
    client = proxy.connect(proxy.head("GET /", *kind))
    eventually(lambda: proxy.tool.heads)
    proxy.end_logins()
    assert read_reply(client).status == 401
    eventually(lambda: proxy.tool.accepted[0].fileno() == -1)


def test_a_request_that_waited_for_a_connection_is_not_sent(proxy_to):
    proxy = proxy_to(OK)
    connect = proxy.tool.connect

    async def connect_too_late():
        await asyncio.to_thread(proxy.end_logins)
        return await connect()

    proxy.tool.connect = connect_too_late
    assert (proxy.ask("DELETE /").status, proxy.tool.heads) == (401, [])


@pytest.mark.parametrize(
    ("framing", "first", "rest"),
    [
        ("Content-Length: 4", b"ab", b"cd"),
        ("Transfer-Encoding: chunked", b"2\r\nab\r\n", b"0\r\n\r\n"),
    ],
)
def test_an_upload_is_never_finished(proxy_to, framing, first, rest):
    heard = queue.Queue()

    def answer(connection, head):
        heard.put(read_until(connection, first))
        heard.put(read_to_end(connection))

    proxy = proxy_to(answer)
    client = proxy.connect(proxy.head("PUT /", framing) + first)
    assert heard.get(timeout=20) == first
    proxy.end_logins()
    client.sendall(rest)
    assert (read_reply(client).status, heard.get(timeout=20)) == (401, b"")


@pytest.mark.parametrize("content_type", [b"text/event-stream", b"text/plain"])
def test_a_stream_stops_and_only_events_end_cleanly(proxy_to, content_type):
    ended = threading.Event()

    def answer(connection, head):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\nfirst" % content_type)
        ended.wait(20)
        connection.sendall(b"secret")

    proxy = proxy_to(answer)
    client = proxy.connect(proxy.head("GET /", "Connection: close"))
    read_until(client, b"first\r\n")
    proxy.end_logins()
    ended.set()
    assert read_to_end(client) == (b"0\r\n\r\n" if b"event" in content_type else b"")


def test_no_request_keeps_its_lease_however_it_ends(proxy_to):
    def answer(connection, head):
        path = head.split()[1]
        if path == b"/stall":
            read_to_end(connection)
        connection.sendall({b"/whole": OK, b"/part": OK[:-1]}.get(path, b""))
        return True

    proxy = proxy_to(answer)
    with proxy.connect(proxy.head("GET /stall")):
        eventually(lambda: proxy.tool.heads)
        assert len(proxy.gate.leases._held) == 1
    assert (proxy.ask("GET /whole").status, proxy.ask("GET /nothing").status) == (200, 502)
    with pytest.raises(IncompleteRead):
        proxy.ask("GET /part")
    eventually(lambda: not proxy.gate.leases._held)
