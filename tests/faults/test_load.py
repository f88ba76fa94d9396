"""Many sockets, and strangers who misbehave, against a Host that the test started."""

import asyncio
import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from websockets.asyncio.client import connect

from tests.support.contract import raw_request
from tests.support.processes import eventually

pytestmark = pytest.mark.slow

HEAD = b"GET /hostlatch.js HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /api/a/b HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(autouse=True)
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))


def open_connections(server):
    return sum(c.status == "ESTABLISHED" for c in psutil.Process(server.pid).net_connections())


def test_a_thousand_sockets_survive_reloads_under_load_and_their_memory_is_reused(launch):
    tool = launch("serve", "tool:host")
    url, headers = f"ws://{tool.authority}/api/remote.mux", {"cookie": tool.cookie}

    def opening(stream_id, to):
        frame = {"type": "open", "streamId": stream_id, "endpoint": "tool/count"}
        return json.dumps(frame | {"payload": {"args": {"to": to}}})

    async def wave():
        sockets = [await connect(url, additional_headers=headers) for _ in range(1000)]
        for each in sockets:
            await each.send(opening("held", 0))
        calls = [
            asyncio.to_thread(tool.call, "tool/reload" if n % 20 else "tool/greet")
            for n in range(100)
        ]
        await asyncio.gather(*calls)
        assert tool.call("tool/state")["open"] == 1000
        for each in sockets:
            await each.send(opening("after", 1))
            assert json.loads(await each.recv())["value"] == 0
            await each.close()

    sizes = []
    for _ in range(4):
        asyncio.run(wave())
        eventually(lambda: tool.call("tool/state")["open"] == 0)
        sizes.append(psutil.Process(tool.pid).memory_info().rss / 2**20)
    assert sizes[-1] < min(100, sizes[0] + 8), sizes


def is_cut_off(port, start, endless, pause):
    deadline = time.monotonic() + 40
    with socket.create_connection(("127.0.0.1", port), timeout=40) as stranger:
        try:
            stranger.sendall(start)
            while endless and time.monotonic() < deadline:
                stranger.sendall(endless)
                time.sleep(pause)
            while not endless and stranger.recv(65536):
                pass
        except ConnectionError:
            pass
        return time.monotonic() < deadline


STRANGERS = {
    "silence": (b"", b"", 0),
    "half a head": (HEAD, b"", 0),
    "a head that trickles": (HEAD + b"X: ", b"x", 0.5),
    "idling after a request": (HEAD + b"\r\n", b"", 0),
    "an endless target": (b"GET /", b"x" * 9000, 0),
    "an endless header": (HEAD + b"X: ", b"x" * 9000, 0),
    "endless headers": (HEAD, b"X: y\r\n" * 1000, 0),
    "endless trailers": (CHUNKED + b"0\r\n", b"X: y\r\n" * 1000, 0),
    "a huge declared body": (POST + b"Content-Length: 999999999999\r\n\r\n", b"x" * 60_000, 0.002),
    "an endless body": (CHUNKED, b"1\r\nx\r\n" * 100, 0.01),
    "a pipeline that is never read": (b"", (HEAD + b"\r\n") * 1000, 0),
    "a slow pipeline that is never read": (b"", (HEAD + b"\r\n") * 20, 0.01),
}


def test_misbehaving_strangers_are_cut_off_while_the_user_is_served(launch):
    tool = launch("serve", "tool:host")
    with (
        tool.client.stream("GET", "/api/files/lines?to=100000000") as paused_download,
        ThreadPoolExecutor(len(STRANGERS)) as pool,
    ):
        outcomes = {
            name: pool.submit(is_cut_off, tool.port, *how) for name, how in STRANGERS.items()
        }
        while not all(outcome.done() for outcome in outcomes.values()):
            assert tool.call("tool/greet") == "hello"
            time.sleep(0.1)
        assert [name for name, outcome in outcomes.items() if not outcome.result()] == []
        assert tool.call("tool/state")["open"] == 1
        assert next(paused_download.iter_lines()) == "0"
    eventually(lambda: tool.call("tool/state")["open"] == 0)
    assert tool.peak_megabytes() < 100
    assert len(tool.output.splitlines()) == 2


def test_a_flood_of_stalled_connections_cannot_crowd_the_user_out(web, cleanup):
    for _ in range(3000):
        stranger = cleanup.enter_context(socket.create_connection(("127.0.0.1", web.port)))
        with suppress(ConnectionError):
            stranger.sendall(HEAD + b"X: " + b"x" * 60_000)
    assert web.call("credentials/list") == {"refs": []}
    assert open_connections(web) <= 2049
    assert web.peak_megabytes() < 200


@pytest.mark.parametrize("method", ["GET", "WEBSOCKET"])
def test_malformed_and_oversized_heads_get_a_4xx(web, method):
    own = [("Host", web.authority)]
    for target, headers, statuses in [
        ("/", [*own, ("Cookie", "x" * 70_000)], [431]),
        ("/", [*own, *[("X", "y")] * 200], [431]),
        ("/", [*own, ("Cookie", "x" * 60_000)], [401]),
        ("/", [*own, ("Bad Name", "x")], [400]),
        ("/", [*own, ("Cookie", "a\0b")], [400]),
        ("/?token=\xff%", own, [400, 401]),
        ("/\xff", own, [400, 401]),
        ("*", own, [400, 401]),
        (web.origin, own, [400, 401]),
    ]:
        assert raw_request(web.port, method, target, headers).status in statuses, target
    assert "Traceback" not in web.output
