import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from hostlatch import Gate, HostlatchError, announce
from tests.support.processes import BIN, accepts, eventually, free_port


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


def test_a_server_of_this_process_may_already_be_listening(home, capsys):
    gate = Gate("t", home=home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        announce(gate, port, open_browser=False)
        announce(gate, port, open_browser=False)
        private, numeric = eventually(lambda: capsys.readouterr().out).splitlines()
    assert private.endswith(f" http://{gate.private_hostname(port)}:{port}/?token={gate.token}")
    assert numeric.endswith(f" http://127.0.0.1:{port}/?token={gate.token}")
