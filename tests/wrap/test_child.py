import os
import signal
import subprocess
import sys

import psutil
import pytest

from hostlatch.wrap.runner import default_name
from tests.support.as_user import as_user
from tests.support.processes import (
    APPS,
    HOSTLATCH,
    accepts,
    assert_clear_error,
    cli,
    eventually,
    free_port,
    is_alive,
)
from tests.support.servers import mock_provider

PORTS = [sys.executable, APPS / "ports.py"]
MODES = pytest.mark.parametrize("mode", ["{socket}", "namespace"])


def run(*command, **options):
    return cli("run", "--no-open", "--port", 0, "--", *command, **options)


@pytest.mark.parametrize(
    ("flags", "ports"),
    [
        ([], ["grpc:127.0.0.1:7001", "json:127.0.0.1:7002", "page:0.0.0.0:7003"]),
        ([], ["grpc:127.0.0.1:7001", "json:::1:7003"]),
        (["--upstream-port", 7003], ["page:127.0.0.1:7002", "json:127.0.0.2:7003"]),
    ],
)
def test_the_tools_http_port_is_found(launch, flags, ports):
    assert launch("run", *flags, "--", *PORTS, *ports).client.get("/").text == "7003"


def test_a_doubt_is_not_guessed_away():
    result = run(*PORTS, "page:127.0.0.1:7001", "page:127.0.0.1:7002")
    assert result.returncode == 1
    assert "7001, 7002. Choose one with --upstream-port" in result.stderr


def test_an_ordinary_users_tool_opens_no_port_and_owns_its_files(spawn, scratch):
    def listening():
        return {each.laddr for each in psutil.net_connections() if each.status == "LISTEN"}

    port, prefix = free_port(), as_user(scratch)
    script = f'touch made; exec "$@" page:0.0.0.0:{port} grpc:0.0.0.0:7001'
    with mock_provider():  # pasta offers this one inside the namespace too.
        before = listening()
        command = ["--no-open", "--port", port, "--", "sh", "-c", script, "sh", *PORTS]
        wrapped = spawn(*prefix, HOSTLATCH, "run", *command, cwd=scratch)
        assert wrapped.client.get("/").text == str(port)
        assert listening() - before == {("127.0.0.1", port), ("::1", port)}
    assert not accepts(7001)
    assert (scratch / "made").stat().st_uid == psutil.Process(wrapped.pid).uids().real != 0
    for child in psutil.Process(wrapped.pid).children(recursive=True):
        if "past" not in child.name():
            assert wrapped.token not in str(child.environ()) + str(child.cmdline())


@MODES
def test_streams_and_the_exit_status_pass_through(mode):
    result = run("sh", "-c", 'read a; echo "out $a"; echo err >&2; exit 7', mode, input="in\n")
    assert (result.returncode, result.stdout) == (7, "out in\n")
    assert "\nerr\n" in result.stderr
    assert "ended with status 7 before it answered" in result.stderr
    assert run("sh", "-c", "kill -9 $$", mode).returncode == 137


def test_a_command_that_cannot_run_is_explained(scratch):
    missing = run("no-such-tool")
    assert_clear_error(missing, "no-such-tool", "PATH")
    assert missing.returncode == 127
    (scratch / "text").touch(0o700)
    assert "Cannot run" in run(scratch / "text").stderr


def test_a_tool_that_never_listens_is_reported_and_can_be_interrupted(launch):
    wrapped = launch("run", "--", "sleep", 600, wait=False)
    wrapped.wait_for("is not listening on any port")
    wrapped.process.send_signal(signal.SIGINT)
    assert wrapped.wait() == 130
    assert "token=" not in wrapped.output


@pytest.mark.parametrize(("handler", "status"), [("echo got it; exit 3", 3), ("", 137)])
def test_ctrl_c_reaches_the_tool_once_and_a_deaf_tool_is_killed(launch, handler, status):
    script = f"trap '{handler}' INT; \"$@\" page:127.0.0.1:7001 & wait"
    wrapped = launch("run", "--", "sh", "-c", script, "sh", *PORTS, start_new_session=True)
    os.killpg(wrapped.pid, signal.SIGINT)
    assert wrapped.wait() == status
    assert wrapped.output.count("got it") == bool(handler)


@MODES
@pytest.mark.parametrize("victim", ["wrapper", "its group"])
def test_nothing_outlives_a_killed_wrapper(launch, scratch, mode, victim):
    script = "trap '' TERM HUP; (setsid sleep 600 &); sleep 600 & echo up; wait"
    wrapped = launch("run", "--", "sh", "-c", script, mode, wait=False, start_new_session=True)
    wrapped.wait_for("up\n")
    children = psutil.Process(wrapped.pid).children(recursive=True)
    assert len(children) >= 4
    os.kill(wrapped.pid if victim == "wrapper" else -wrapped.pid, signal.SIGKILL)
    eventually(lambda: not any(is_alive(child.pid) for child in children))
    assert list((scratch / "run").iterdir()) == []


def test_the_socket_is_in_a_private_folder():
    assert run("sh", "-c", 'stat -c %a "$(dirname {socket})"').stdout == "700\n"


def test_without_user_namespaces_nothing_is_run(scratch):
    script = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
    command = [HOSTLATCH, "run", "--port", "0", "--", "touch", scratch / "ran"]
    inside = ["unshare", "--user", "--map-root-user", "sh", "-c", script, "sh", *command]
    result = subprocess.run(inside, capture_output=True, text=True)
    assert (result.returncode, (scratch / "ran").exists()) == (1, False)
    for phrase in ("user namespaces", "{socket}", "hostlatch serve"):
        assert phrase in result.stderr


def test_without_pasta_the_tool_runs_and_one_line_says_what_is_missing(launch):
    wrapped = launch("run", "--", *PORTS, "page:127.0.0.1:7001", env={"PATH": "/nowhere"})
    assert wrapped.client.get("/").text == "7001"
    (line,) = (line for line in wrapped.output.splitlines() if "cannot reach" in line)
    assert "passt" in line


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["/usr/bin/tensorboard", "--logdir", "x"], "tensorboard"),
        (["python3", "-u", "-m", "mlflow", "ui"], "mlflow"),
        (["python", "demos/My App.py"], "My-App"),
    ],
)
def test_the_default_name(command, name):
    assert default_name(command) == name
