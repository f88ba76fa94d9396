import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from hostlatch import Gate, HostlatchError, announce
from tests.support.processes import BIN, accepts, assert_clear_error, cli, eventually, free_port

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "way",
    [("uvicorn", 4), ("gunicorn", "--workers=4"), ("gunicorn", "--workers=4", "--preload")],
    ids=str,
)
def test_every_one_of_four_workers_takes_the_printed_url(start_way, way):
    server, signed_in_by = start_way(*way), set()

    def sign_in(_):
        with httpx.Client() as client:  # One connection, and so one worker.
            assert client.get(server.url).status_code == 303
            assert client.get(f"{server.origin}/state").status_code == 200
            return client.get(f"{server.origin}/health").json()["pid"]

    with ThreadPoolExecutor(8) as pool:
        eventually(
            lambda: signed_in_by.update(pool.map(sign_in, range(16))) or len(signed_in_by) == 4, 90
        )
    assert server.output.count(server.token) == 2
    for worker in psutil.Process(server.pid).children():
        assert server.token not in str(worker.environ()) + str(worker.cmdline())


@pytest.mark.parametrize("server", ["uvicorn", "gunicorn"])
def test_announcing_from_a_worker_is_refused_before_any_url_is_printed(spawn, scratch, server):
    port = free_port()
    (scratch / "wrong.py").write_text(
        f"import hostlatch\nhostlatch.announce(hostlatch.Gate('t'), {port}, open_browser=False)"
    )
    address = f"--port={port}" if server == "uvicorn" else f"--bind=127.0.0.1:{port}"
    running = spawn(BIN / server, "wrong:app", "--workers=2", address, cwd=scratch, wait=False)
    running.wait_for("Call it in the parent")
    assert "token=" not in running.output


def test_nobody_else_can_take_the_port_on_ipv6(start_way):
    port = start_way("uvicorn").port
    assert not accepts(port, "::1")
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        with socket.socket(socket.AF_INET6) as rival:
            rival.setsockopt(socket.SOL_SOCKET, option, True)
            with pytest.raises(OSError, match="in use"):
                rival.bind(("::1", port))


def test_the_ipv6_hold_survives_lingering_connections(launch, spawn, home):
    first = launch()
    with socket.create_connection(("::1", first.port)):
        first.stop()
    spawn(sys.executable, "own_server.py", "werkzeug", first.port, env={"APP_HOME": home})
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", first.port), family=socket.AF_INET6)


def test_no_url_is_given_for_a_port_that_another_process_has(web, home):
    with pytest.raises(HostlatchError, match="in use"):
        announce(Gate("t", home=home), web.port, open_browser=False)


def go_on(server):
    with server.process.stdin as stdin:
        stdin.write(b"\n")


@pytest.fixture
def script(spawn, scratch):
    """Run lines of Python that have a `gate` and a free `port`."""

    def script(*lines, **options):
        start = [
            "import functools, multiprocessing, os, socket, time, hostlatch",
            "announce = functools.partial(hostlatch.announce, open_browser=False)",
            f"gate, port = hostlatch.Gate('own'), {free_port()}",
        ]
        (scratch / "script.py").write_text("\n".join([*start, *lines]))
        return spawn(sys.executable, "script.py", cwd=scratch, **options)

    return script


def test_a_server_may_already_be_listening_and_its_sockets_stay_as_they_are(script):
    server = script(
        "listener = socket.create_server(('127.0.0.1', port))",
        "socket.setdefaulttimeout(5)",
        "announce(gate, port); announce(gate, port)",
        "input(); print('blocking:', os.get_blocking(listener.fileno()))",
        stdin=subprocess.PIPE,
    )
    go_on(server)
    assert server.wait() == 0
    assert server.output.splitlines()[2:] == ["blocking: True"]


def test_a_server_may_take_both_addresses_of_localhost(script):
    server = script(
        "announce(gate, port)",
        "six = socket.create_server(('::1', port), family=socket.AF_INET6)",
        "four = socket.create_server(('127.0.0.1', port)); time.sleep(600)",
    )
    assert accepts(server.port, "::1")


def test_no_url_is_given_if_ipv6_is_taken_while_the_server_starts(script):
    server = script(
        "announce(gate, port); print(port, flush=True); input()",
        "four = socket.create_server(('127.0.0.1', port)); time.sleep(600)",
        stdin=subprocess.PIPE,
        wait=False,
    )
    port = int(server.wait_for(r"(\d+)\n")[1])
    assert_clear_error(cli("url"), "still starting")
    with socket.create_server(("::1", port), family=socket.AF_INET6):
        go_on(server)
        server.wait_for("no link is given.* in use on ::1")
    assert "token=" not in server.output


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_of_the_authors_own_may_announce(script, method):
    server = script(
        "def main(port):",
        "    announce(gate, port)",
        "    listener = socket.create_server(('127.0.0.1', port)); time.sleep(600)",
        "if __name__ == '__main__':",
        f"    child = multiprocessing.get_context('{method}').Process(target=main, args=[port])",
        "    child.start(); child.join()",
    )
    assert cli("url", "--numeric").stdout.strip() == server.url
    assert (cli("stop").returncode, server.wait()) == (0, 0)


@pytest.mark.parametrize("listener", ["this process", "a child"])
@pytest.mark.parametrize(("address", "warned"), [("0.0.0.0", True), ("127.0.0.1", False)])
def test_listening_beyond_loopback_is_warned_about(script, listener, address, warned):
    """The socket accepts nothing, so nothing is served to the network."""
    server = script(
        "announce(gate, port)",
        "if os.fork(): os.wait(); raise SystemExit" if listener == "a child" else "",
        f"listener = socket.create_server(('{address}', port)); input(); os._exit(0)",
        stdin=subprocess.PIPE,
    )
    go_on(server)
    assert (server.wait(), "open to the network" in server.output) == (0, warned)


@pytest.mark.parametrize(
    "way", [("uvicorn", 2), ("gunicorn", "--workers=2"), ("werkzeug",)], ids=str
)
def test_an_announced_server_is_an_instance_like_any_other(start_way, scratch, way):
    server = start_way(*way)
    [row] = json.loads(cli("list", "--json").stdout)
    assert (row["name"], row["port"], row["pid"]) == ("own", server.port, server.pid)
    assert cli("url", "own", "--numeric").stdout.strip() == server.url
    cookie = {"cookie": cli("cookie", "own").stdout.strip()}
    assert httpx.get(f"{server.origin}/state", headers=cookie).status_code == 200
    assert cli("open", env=os.environ | {"BROWSER": "true"}).returncode == 0
    assert cli("stop", "own").returncode == 0
    server.wait()
    assert not accepts(server.port)
    assert cli("list").stdout == "Nothing is running.\n"
    assert list(Path.home().glob("*.html")) == []


def test_workers_get_the_parents_path_and_text(script):
    server = script(
        "import uvicorn",
        "app = hostlatch.asgi.protect(None, gate)",
        "if __name__ == '__main__':",
        "    announce(gate, port, path='/dash/', title='Plots', advice='Ask plots --link')",
        "    uvicorn.run('script:app', port=port, workers=2, lifespan='off')",
    )
    assert httpx.get(server.url, timeout=30).headers["location"] == "/dash/"
    page = httpx.get(server.origin, headers={"accept": "text/html"}, timeout=30).text
    assert ("Sign in to Plots" in page, "Ask plots --link" in page) == (True, True)


def test_a_forked_worker_neither_announces_nor_unlists_the_server(script):
    server = script(
        "listener = socket.create_server(('127.0.0.1', port))",
        "announce(gate, port); input(); old = gate.token",
        "if os.fork() == 0:",
        "    print('forked', flush=True)",
        "    while gate.token == old: time.sleep(0.02)",
        "    raise SystemExit",
        "os.wait(); print('worker ended', flush=True); time.sleep(600)",
        stdin=subprocess.PIPE,
    )
    go_on(server)
    server.wait_for("forked")
    assert cli("revoke").returncode == 0
    server.wait_for("worker ended")
    assert cli("url").returncode == 0
    server.wait_for("(?s)signed out.*For scripts")
    assert server.output.count("For scripts") == 2
