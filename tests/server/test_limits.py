"""What a caller may cost. The tests wind the connections' clocks on, and do not wait."""

import asyncio
import gc
import socket
import sys
import weakref
from contextlib import suppress

import httpx
import psutil
import pytest

from hostlatch.server import limits
from tests.apps.bare_asgi import body, echo, length, sending, start
from tests.support.embedded import UPGRADE, read_reply, read_to_end
from tests.support.processes import cli, eventually, hostlatch_command

SIZE = 40 << 20
download = sending(start(200, length(SIZE)), body(bytes(SIZE)))
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux about sockets")


def survivors_after(server, seconds):
    async def wind_on():
        for _ in range(seconds):
            for connection in list(server.server.server_state.connections):
                connection.tick(server.gate.is_signed_in)
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        return server.connection_count

    return asyncio.run_coroutine_threadsafe(wind_on(), server.loop).result(20)


def wait_until_stalled(server):
    connections = server.server.server_state.connections
    eventually(lambda: [each.flow.write_paused for each in list(connections)] == [True])


@pytest.mark.parametrize("kind", [[], UPGRADE], ids=["http", "websocket"])
def test_a_head_is_limited_in_size_and_in_fields(serve, kind):
    server = serve(echo)
    for headers, status in [
        (["X: " + "x" * 60_000], 401),
        (["X: " + "x" * 66_000], 431),
        (["X: y"] * 120, 401),
        (["X: y"] * 129, 431),
        (["Bad Name: x"], 400),
    ]:
        assert server.ask("GET /", *kind, *headers, signed_in=False).status == status
    assert read_reply(server.connect(b"GET /" + b"x" * 66_000)).status == 431


def test_a_pipeline_is_limited_in_depth(serve):
    server = serve(echo)
    last = server.head("GET /", "Connection: close")
    within = server.connect(server.head() * (limits.MAX_PIPELINED - 1) + last)
    assert read_to_end(within).count(b"200 OK") == limits.MAX_PIPELINED
    received = b""
    with suppress(ConnectionError):
        received = read_to_end(server.connect(server.head() * 200 + last))
    assert received.count(b"200 OK") < 200


def test_replies_do_not_pile_up_for_a_client_that_does_not_read(serve):
    started = []

    async def counting(scope, receive, send):
        started.append(scope["path"])
        await sending(start(200, length(1 << 20)), body(bytes(1 << 20)))(scope, receive, send)

    server = serve(counting)
    client = server.connect(server.head() * 59 + server.head("GET /", "Connection: close"))
    wait_until_stalled(server)
    assert survivors_after(server, 2) == 1
    assert len(started) < 30
    assert read_to_end(client).count(b"200 OK") == 60


def test_a_connection_that_waits_for_a_stranger_is_cut(serve):
    server = serve(echo)
    for request in (server.head(), server.head("PUT /", "Content-Length: 9", signed_in=False)):
        read_reply(server.connect(request))
    for unfinished in (b"", b"GET / HT"):
        server.connect(unfinished)
    server.connect(server.head("GET /public", "Content-Length: 9", signed_in=False))
    eventually(lambda: server.connection_count == 5)
    assert survivors_after(server, 2) == 5
    assert survivors_after(server, limits.IDLE_SECONDS + 3) == 0


def test_a_tick_may_come_while_a_connection_that_sent_nothing_closes(serve):
    server = serve(echo)
    eventually(lambda: server.connection_count == 0)
    server.connect()
    eventually(lambda: server.connection_count == 1)
    (connection,) = server.server.server_state.connections
    server.loop.call_soon_threadsafe(connection.eof_received)
    assert survivors_after(server, 2) == 1


def test_a_closed_connection_is_freed_without_the_garbage_collector(serve, cleanup):
    server = serve(echo)
    gc.disable()
    cleanup.callback(gc.enable)
    eventually(lambda: server.connection_count == 0)
    with server.connect(server.head()) as client:
        read_reply(client)
        assert survivors_after(server, 1) == 1
        connections = weakref.WeakSet(server.server.server_state.connections)
    eventually(lambda: not connections)


def test_a_user_may_pause_for_as_long_as_they_like(serve):
    async def app(scope, receive, send):
        scope["headers"].clear()
        await (download if scope["path"] == "/download" else echo)(scope, receive, send)

    server = serve(app)
    downloading = server.connect(server.head("GET /download"))
    wait_until_stalled(server)
    uploading = server.connect(server.head("PUT /", "Content-Length: 2") + b"o")
    websocket = server.websocket()
    assert survivors_after(server, 10 * limits.STALLED_SECONDS) == 3
    uploading.sendall(b"k")
    websocket.send("still here")
    assert (read_reply(uploading).body, websocket.recv(20)) == (b"ok", "still here")
    assert len(read_reply(downloading).body) == SIZE


def test_a_public_download_lasts_while_it_moves(serve):
    server = serve(download)
    client = server.connect(server.head("GET /public", signed_in=False))
    with client.makefile("rb") as incoming:
        for _ in range(3):
            assert len(incoming.read(8 << 20)) == 8 << 20
            wait_until_stalled(server)
            assert survivors_after(server, limits.STALLED_SECONDS // 2) == 1
    eventually(lambda: survivors_after(server, limits.STALLED_SECONDS + 3) == 0)


def test_a_client_that_half_closed_is_not_waited_on_for_ever(serve):
    async def silent(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    server = serve(silent)
    server.connect(server.head()).shutdown(socket.SHUT_WR)
    eventually(lambda: server.server.server_state.tasks)
    assert survivors_after(server, limits.IDLE_SECONDS + 3) == 1
    eventually(lambda: survivors_after(server, limits.STALLED_SECONDS + 3) == 0)


@only_linux
@pytest.mark.parametrize("is_peer_seen", [True, False])
def test_a_silent_stream_outlasts_a_half_close_only_if_the_client_is_seen(
    serve, monkeypatch, is_peer_seen
):
    async def silent(scope, receive, send):
        await send(start())
        while (await receive())["type"] != "http.disconnect":
            pass

    if not is_peer_seen:
        monkeypatch.setattr("hostlatch.server.timing.find_peer", lambda *_: None)
    server = serve(silent)
    client = server.connect(server.head())
    client.shutdown(socket.SHUT_WR)
    assert client.recv(1)
    assert survivors_after(server, limits.IDLE_SECONDS) == is_peer_seen


@only_linux
def test_a_client_that_leaves_while_its_upload_is_held_back_is_noticed(serve):
    async def stalled(scope, receive, send):
        await asyncio.Event().wait()

    server = serve(stalled)
    with server.connect(server.head("PUT /", f"Content-Length: {SIZE}")) as client:
        client.settimeout(0.2)
        with pytest.raises(TimeoutError):
            client.sendall(bytes(SIZE))
        assert survivors_after(server, 100) == 1
    assert survivors_after(server, limits.SUSPECT_SECONDS + 3) == 0


def test_when_room_is_short_strangers_go_and_users_stay(serve, monkeypatch, caplog):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 8)
    server = serve(echo)
    sockets = [server.websocket()]
    for _ in range(30):
        server.connect(server.head("GET /public", "Content-Length: 9", signed_in=False))
    sockets += [server.websocket() for _ in range(7)]
    with pytest.raises(ConnectionError):
        server.ask()
    assert "all 8 connections are in use" in caplog.text
    for each in sockets:
        each.send("here")
        assert each.recv(20) == "here"


@only_linux
@pytest.mark.slow
def test_a_low_descriptor_limit_leaves_room_for_everything_else(spawn, home, cleanup):
    web = spawn("sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", *hostlatch_command(home, "web"))
    for _ in range(300):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", web.port)))
    assert httpx.get(web.origin, headers={"cookie": web.cookie}).status_code == 200
    web.call("credentials/set", ref="KEY", value="it takes descriptors to write this")
    assert psutil.Process(web.pid).num_fds() < 80
    for _ in range(2):
        assert str(web.port) in cli("list").stdout
    assert "Too many open files" not in web.output
