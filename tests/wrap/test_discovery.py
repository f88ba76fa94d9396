import subprocess
import sys

import pytest
import trustme

from tests.support.processes import eventually, free_port
from tests.wrap.wrapping import DOORS, PORTS, run, tell

pytestmark = pytest.mark.slow


@pytest.fixture
def ports():
    return sorted(free_port() for _ in range(3))


@pytest.fixture
def start(launch):
    def start(*places, flags=(), **options):
        return launch("run", *flags, "--", *PORTS, *places, stdin=subprocess.PIPE, **options)

    return start


@DOORS
@pytest.mark.parametrize(
    ("flags", "places"),
    [
        ([], ["grpc:127.0.0.1:{0}", "json:127.0.0.1:{1}", "page:0.0.0.0:{2}"]),
        ([], ["grpc:127.0.0.1:{0}", "json::::{2}"]),
        (["--upstream-port={2}"], ["page:127.0.0.1:{1}", "json:127.0.0.2:{2}"]),
    ],
)
def test_the_tools_http_port_is_found_and_named(start, ports, door, flags, places):
    flags = [*door, *(flag.format(*ports) for flag in flags)]
    wrapped = start(*(place.format(*ports) for place in places), flags=flags)
    assert wrapped.client.get("/").text == str(ports[2])
    assert f"is ready on port {ports[2]}." in wrapped.output


def test_a_doubt_is_not_guessed_away(ports):
    result = run(*PORTS, f"page:127.0.0.1:{ports[0]}", f"page:127.0.0.1:{ports[1]}")
    assert result.returncode == 1
    assert f"{ports[0]}, {ports[1]}. Choose one with --upstream-port" in result.stderr


def test_with_a_free_port_one_tool_runs_twice(start, ports):
    first, second = start("page:127.0.0.1:{port}"), start("page:127.0.0.1:{port}")
    assert first.client.get("/").text != second.client.get("/").text
    third = start(f"page:127.0.0.1:{ports[0]}", "page:127.0.0.1:{port}")
    assert third.client.get("/").text != str(ports[0])


@DOORS
def test_a_late_page_and_a_restart_on_another_port_are_followed(start, ports, door):
    api, first, second = ports
    wrapped = start(f"json:127.0.0.1:{api}", flags=door)
    assert wrapped.client.get("/").text == str(api)
    tell(wrapped, f"page:127.0.0.1:{first}")
    wrapped.wait_for(f"now leads to ports's port {first}")
    assert wrapped.client.get("/").text == str(first)
    tell(wrapped, f"close:127.0.0.1:{first}")
    tell(wrapped, f"page:127.0.0.1:{second}")
    wrapped.wait_for(f"now leads to ports's port {second}")
    assert wrapped.client.get("/").text == str(second)
    tell(wrapped, f"page:127.0.0.1:{first}")
    eventually(lambda: wrapped.client.get("/").text == str(first))
    assert wrapped.output.count("now leads") == 3


def test_a_port_that_refuses_http_is_left_alone(start, ports):
    wrapped = start(f"grpc:127.0.0.1:{ports[0]}", f"rude:127.0.0.1:{ports[1]}", wait=False)
    wrapped.wait_for(f"after 15 s, ports listens on {ports[0]}, {ports[1]}, but")
    assert wrapped.output.count(f"grpc {ports[0]} got") == 1
    assert wrapped.output.count(f"rude {ports[1]} got b'GET'") == 3


def test_a_port_that_speaks_first_is_no_web_server(start, ports):
    wrapped = start(f"eager:127.0.0.1:{ports[0]}", f"json:127.0.0.1:{ports[1]}")
    assert wrapped.client.get("/").text == str(ports[1])


def test_a_tool_that_speaks_only_tls_is_named(launch, scratch):
    pem = scratch / "key.pem"
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem)
    command = [sys.executable, "-m", "uvicorn", "fast:app", "--ssl-certfile", pem]
    launch("run", "--", *command, "--port", "{port}", wait=False).wait_for("only TLS on port")
    launch("run", "--", *command, "--uds", "{socket}", wait=False).wait_for("only TLS on {socket}")


def test_a_tool_that_daemonises_is_named_and_stopped():
    result = run("setsid", "--fork", *PORTS, "grpc:127.0.0.1:{port}")
    assert result.returncode == 1
    assert "daemonised" in result.stderr
    assert "daemonised" not in run("true").stderr


def test_a_tool_on_hostlatchs_own_port_is_told_why_or_works_in_the_namespace(launch, ports):
    port = ports[0]
    command = [*PORTS, f"page:127.0.0.1:{port}"]
    result = run(*command, flags=["--port", port])
    assert result.returncode == 1
    assert f"hostlatch itself held {port}" in result.stderr
    wrapped = launch("run", "--port", port, "--namespace", "--", *command)
    assert wrapped.client.get("/").text == str(port)
