"""`hostlatch web`, through the real CLI."""

import json
import re
import signal
import socket
import sys
from functools import partial
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hostlatch import __version__
from tests.support.contract import secret_in
from tests.support.processes import (
    HOSTLATCH,
    accepts,
    assert_clear_error,
    cli,
    envelope,
    eventually,
    is_alive,
)
from tests.support.servers import tcp_relay

pytestmark = pytest.mark.slow

DESCRIBE = envelope("settings/describe", {"args": {}})


def test_a_restart_changes_the_token_and_keeps_the_login(spawn, home):
    def start(port):
        return spawn(HOSTLATCH, "web", "--no-open", "--port", port, env={"DSH_HOME": home})

    def describe(server, **headers):
        return httpx.post(f"{server.origin}/api/settings/describe", json=DESCRIBE, headers=headers)

    first = start(0)
    assert describe(first, host="localhost").status_code == 401
    assert describe(first, cookie=first.cookie).json()["result"]["ok"]
    assert first.stop() == 0

    second = start(first.port)
    assert second.token != first.token
    assert urlsplit(second.private_url).netloc == urlsplit(first.private_url).netloc
    assert httpx.get(first.url).status_code == 401
    assert describe(second, cookie=first.cookie).json()["result"]["ok"]
    second.stop()

    (home / ".credentials.yaml").unlink()
    assert describe(start(first.port), cookie=first.cookie).status_code == 401


def test_the_announcement_is_two_lines_and_nothing_else_reveals_the_hostname(web):
    private, numeric = web.output.splitlines()
    assert re.fullmatch(
        rf"Open web: http://web-\w{{12}}\.localhost:{web.port}/\?token=\S+", private
    )
    assert numeric.startswith("For scripts")
    suffix = urlsplit(web.private_url).hostname[4:16]
    for path in ("/", "/?token=x", "/hostlatch.js", "/api/x"):
        reply = httpx.get(web.origin + path, headers={"accept": "text/html"})
        assert suffix not in reply.text + str(reply.headers)


@pytest.mark.parametrize(
    ("host", "listening"),
    [
        ("localhost", {"127.0.0.1", "::1"}),
        ("127.0.0.1", {"127.0.0.1"}),
        ("::1", {"::1"}),
        ("127.0.0.2", {"127.0.0.1", "127.0.0.2"}),
    ],
)
def test_both_addresses_of_the_private_hostname_are_always_ours(launch, host, listening):
    web = launch("web", "--host", host)
    assert web.client.get("/").status_code == 200
    connections = psutil.Process(web.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == listening
    for address, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
        with pytest.raises(OSError, match="in use"):
            socket.create_server((address, web.port), family=family)


def test_pages_calls_and_sockets_work_through_a_relay(web):
    with tcp_relay(web.port) as relay, httpx.Client(base_url=relay.origin) as client:
        assert client.get(f"/?token={web.token}", follow_redirects=True).status_code == 200
        call = client.post(
            "/api/settings/describe", json=DESCRIBE, headers={"origin": relay.origin}
        )
        assert call.json()["result"]["ok"]
        url, headers = f"ws://127.0.0.1:{relay.port}/api/remote.mux", call.request.headers
        with connect(
            url, origin=relay.origin, additional_headers={"cookie": headers["cookie"]}
        ) as mux:
            mux.send('{"type":"open","streamId":"a","endpoint":"a/b","payload":{}}')
            assert json.loads(mux.recv(10))["streamId"] == "a"


def test_eight_processes_on_an_empty_home_agree_on_one_secret(launch, home):
    starting = [launch(wait=False) for _ in range(8)]
    servers = [server.wait_for_links() for server in starting]
    shared = {"host": "localhost:1"}
    cookie = httpx.get(servers[0].url, headers=shared).headers["set-cookie"].partition(";")[0]
    for server in servers:
        assert httpx.get(server.origin, headers=shared | {"cookie": cookie}).status_code == 200
    assert [path.name for path in home.iterdir()] == [".credentials.yaml"]
    assert len(secret_in(home)) == 32


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_streams_sessions_and_stuck_handlers(launch, scratch, number):
    tool = launch("serve", "tool:host")
    tool.call("session/create", command="trap '' HUP TERM; sleep 600 & wait")
    descendants = partial(psutil.Process(tool.pid).children, recursive=True)
    eventually(lambda: "sleep" in [child.name() for child in descendants()])
    children = descendants()
    with pytest.raises(httpx.ReadTimeout):
        tool.client.post("/api/tool/block", json=envelope("tool/block", {"args": {}}), timeout=0.2)
    with tool.socket() as mux, tool.client.stream("GET", "/api/files/lines?to=0"):
        tool.process.send_signal(number)
        assert tool.wait() == 0
        with pytest.raises(ConnectionClosed):
            mux.recv(5)
    assert not any(is_alive(child.pid) for child in children)
    assert len(tool.output.splitlines()) == 2
    assert not accepts(tool.port)
    assert list((scratch / "run").iterdir()) == []


@pytest.mark.parametrize(
    "host", ["0.0.0.0", "::", "0", "", "127.1", "::ffff:127.0.0.1", "::1%lo", "192.0.2.1", "box"]
)
def test_only_loopback_can_be_bound(home, host):
    assert_clear_error(cli("web", "--home", home, "--host", host), "loopback", "ssh -L")
    assert not home.exists()


@pytest.mark.parametrize(
    ("flag", "value", "phrase"),
    [
        ("--trusted-host", "https://box/", "bare host"),
        ("--cookie-max-age-days", "0", "lifetime"),
        ("--cookie-max-age-days", "nan", "lifetime"),
        ("--cookie-max-age-days", "soon", "--cookie-max-age-days"),
        ("--port", "70000", "65535"),
        ("--path", "report", "does not start with /"),
        ("--path", "", "does not start with /"),
        ("--path", "http://other.test/", "does not start with /"),
        ("--path", "//other.test", "another host"),
        ("--path", "/\\other.test", "backslash"),
        ("--path", "/\t/other.test", "not printable"),
        ("--name", "../up", "usable name"),
        ("--name", "", "usable name"),
        ("--home", "", "empty"),
        ("--home", "/dev/null/home", "--home"),
    ],
)
def test_a_bad_flag_is_explained(home, flag, value, phrase):
    assert_clear_error(cli("web", "--no-open", "--port", 0, "--home", home, flag, value), phrase)
    assert not home.exists()


@pytest.mark.parametrize(
    ("address", "family"), [("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)]
)
def test_a_taken_port_is_explained(address, family):
    with socket.create_server((address, 0), family=family) as taken:
        assert_clear_error(cli("web", "--port", taken.getsockname()[1]), "in use", "--port")


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        (".credentials.yaml", "version: 1\nrefs: {A: hunter2", "line 2"),
        (
            ".credentials.yaml",
            "version: 1\nrecords: {client-connection/browser-session: {kind: hunter2}}",
            "hostlatch revoke",
        ),
        (
            "hostlatch-settings.yaml",
            "version: 1\nsettings: {connection: {trustedHost: a}}",
            "no setting",
        ),
    ],
)
def test_a_bad_file_stops_the_start_and_stays_as_it_was(home, name, text, phrase):
    home.mkdir()
    (home / name).touch(0o600)
    (home / name).write_text(text)
    result = cli("web", "--no-open", "--port", 0, "--home", home)
    assert_clear_error(result, home / name, phrase)
    assert "hunter2" not in result.stderr
    assert (home / name).read_text() == text


def test_help_and_version(spawn):
    assert cli("--version").stdout == f"hostlatch {__version__}\n"
    assert "--trusted-host" in cli("web", "--help").stdout
    spawn(sys.executable, "-m", "hostlatch", "--help", wait=False).wait_for("Usage: hostlatch")
