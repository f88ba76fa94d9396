"""`hostlatch revoke`, against every kind of server."""

import json
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from hostlatch import Gate
from hostlatch.instances import control
from tests.support.contract import begin_request, raw_request
from tests.support.processes import assert_clear_error, cli, envelope, eventually
from tests.support.ways_in import EVERY_WAY, SOCKET_WAYS

pytestmark = pytest.mark.slow

WHOLE_MEBIBYTES = 64


def revoke(*arguments):
    result = cli("revoke", *arguments)
    assert result.returncode == 0, result.stderr


def old_logins(server, cookie):
    host = ("Host", server.authority)
    by_cookie = raw_request(server.port, "GET", "/", [host, ("Cookie", cookie)])
    return by_cookie.status, raw_request(
        server.port, "GET", f"/?token={server.token}", [host]
    ).status


def new_link(server):
    return server.wait_for(rf"{server.origin}/\?token=(?!{server.token})\S{{43}}", 20)[0]


def read_to_end(connection):
    count = 0
    with connection, suppress(ConnectionError):
        while piece := connection.recv(1 << 20):
            count += len(piece)
    return count


@pytest.mark.parametrize("way", EVERY_WAY)
def test_everything_in_flight_ends_and_a_new_link_is_printed(start_way, way, home, cleanup):
    server = start_way(way)
    headers = [("Host", server.authority), ("Cookie", server.cookie)]

    def begin(method, target, *more):
        return cleanup.enter_context(begin_request(server.port, method, target, [*headers, *more]))

    upload = begin("PUT", "/upload", ("Content-Length", 2))
    upload.sendall(b"a")
    paused = begin("GET", f"/whole?mebibytes={WHOLE_MEBIBYTES}")
    events = begin("GET", "/events")
    assert (paused.recv(12)[-3:], events.recv(12)[-3:]) == (b"200", b"200")
    websocket = cleanup.enter_context(server.socket("/ws")) if way in SOCKET_WAYS else None

    revoke("--home", home)
    assert old_logins(server, server.cookie) == (401, 401)
    if websocket:
        with pytest.raises(ConnectionClosed, match="1008"):
            websocket.recv(10)
    with httpx.Client(base_url=server.origin) as again:
        assert again.get(new_link(server)).status_code == 303
        eventually(lambda: again.get("/state").json()["streams"] == 0)
        assert read_to_end(paused) < WHOLE_MEBIBYTES << 20
        with suppress(ConnectionError):
            upload.sendall(b"b")
            assert upload.recv(12) in (b"", b"HTTP/1.1 401")
        assert again.get("/state").json()["uploads"] == []


def test_a_call_whose_body_is_finished_after_revoke_never_runs(web, scratch):
    made = scratch / "made"
    body = json.dumps(envelope("session/create", {"args": {"command": f"touch {made}"}})).encode()
    headers = [("Host", web.authority), ("Cookie", web.cookie), ("Content-Length", len(body))]
    headers += [("Content-Type", "application/json"), ("Expect", "100-continue")]
    with begin_request(web.port, "POST", "/api/session/create", headers) as call:
        assert call.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        revoke()
        with suppress(ConnectionError):
            call.sendall(body)
        assert call.recv(12) == b"HTTP/1.1 401"
    with httpx.Client(base_url=web.origin) as again:
        again.get(new_link(web))
        listed = again.post("/api/session/list", json=envelope("session/list", {"args": {}}))
    assert (listed.json()["result"]["ok"], "touch" in listed.text) == (True, False)


@pytest.mark.parametrize(
    "way",
    [("uvicorn", 3), ("gunicorn", "--workers=3"), ("gunicorn", "--workers=3", "--preload")],
    ids=str,
)
def test_it_reaches_every_worker_and_those_that_start_later(start_way, way, home):
    server = start_way(*way)

    def in_three_workers(visit):
        def visit_one(_):
            # One connection, and so one worker.
            with httpx.Client(base_url=server.origin) as client:
                visit(client)
                return client.get("/health").json()["pid"]

        seen = set()
        with ThreadPoolExecutor(8) as pool:
            eventually(lambda: seen.update(pool.map(visit_one, range(16))) or len(seen) == 3, 90)
        return seen

    def only_the_new_link_works(client):
        assert client.get("/state", headers={"cookie": old_cookie}).status_code == 401
        assert client.get(server.url).status_code == 401
        assert client.get(link).status_code == 303
        assert client.get("/state").status_code == 200

    old_cookie = server.cookie
    in_three_workers(lambda client: client.get(server.url))
    revoke("--home", home)
    link = new_link(server)
    victim = psutil.Process(in_three_workers(only_the_new_link_works).pop())
    victim.kill()
    victim.wait(20)
    assert victim.pid not in in_three_workers(only_the_new_link_works)


def test_it_needs_no_runtime_folder(web, scratch):
    cookie = web.cookie
    shutil.rmtree(scratch / "run")
    revoke()
    assert old_logins(web, cookie) == (401, 401)


def test_it_reaches_a_home_that_links_to_the_same_file(web, home, scratch):
    cookie = web.cookie
    (scratch / "linked").mkdir()
    (scratch / "linked" / ".credentials.yaml").symlink_to(home / ".credentials.yaml")
    revoke("--home", scratch / "linked")
    assert old_logins(web, cookie) == (401, 401)


def test_it_reaches_a_process_that_shares_nothing_but_the_home(launch, home, scratch):
    web = launch(env={"HOSTLATCH_RUNTIME_DIR": scratch / "another-machines"})
    cookie = web.cookie
    revoke("--home", home)
    assert old_logins(web, cookie) == (401, 401)


def test_it_fails_for_an_instance_that_keeps_its_link(home):
    Gate("old", home=home)
    facts = {"name": "old", "port": 1, "pid": 2, "home": str(home)}
    with control.listening({"describe": lambda: facts, "links": lambda: {"numeric": "the same"}}):
        assert_clear_error(cli("revoke"), "old logins still work", "old (port 1, pid 2)")


def test_a_suspended_process_refuses_the_very_first_request_when_it_resumes(web, home):
    headers = [("Host", web.authority), ("Cookie", web.cookie)]
    web.process.send_signal(signal.SIGSTOP)
    try:
        revoke("--home", home)
        waiting = begin_request(web.port, "GET", "/", headers)
    finally:
        web.process.send_signal(signal.SIGCONT)
    with waiting:
        assert waiting.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 401"
