import os
import signal

import psutil
import pytest

from hostlatch.wrap import processes
from tests.support.as_user import as_user
from tests.support.processes import (
    HOSTLATCH,
    accepts,
    assert_clear_error,
    cli,
    eventually,
    free_port,
    is_alive,
)
from tests.support.servers import mock_provider
from tests.wrap.wrapping import DOORS, PORTS, run

pytestmark = pytest.mark.slow


def test_in_the_namespace_a_users_tool_opens_no_port_and_owns_its_files(spawn, scratch):
    def listening():
        everybodys = psutil.net_connections()
        return {c.laddr for c in everybodys if c.status == "LISTEN" and c.laddr[1] in (port, other)}

    port, other, prefix = free_port(), free_port(), as_user(scratch)
    script = f'touch made; exec "$@" page:0.0.0.0:{port} grpc:0.0.0.0:{other}'
    with mock_provider():  # pasta offers this one inside the namespace too.
        command = [
            "--no-open",
            "--namespace",
            "--port",
            port,
            "--",
            "sh",
            "-c",
            script,
            "sh",
            *PORTS,
        ]
        wrapped = spawn(*prefix, HOSTLATCH, "run", *command, cwd=scratch)
        assert wrapped.client.get("/").text == str(port)
        assert listening() == {("127.0.0.1", port), ("::1", port)}
    assert not accepts(other)
    assert (scratch / "made").stat().st_uid == psutil.Process(wrapped.pid).uids().real != 0
    for child in psutil.Process(wrapped.pid).children(recursive=True):
        if "past" not in child.name():
            assert wrapped.token not in str(child.environ()) + str(child.cmdline())


@DOORS
def test_streams_and_the_exit_status_pass_through(door):
    result = run(
        "sh", "-c", 'read a; echo "out $a"; echo err >&2; exit 7', flags=door, input="in\n"
    )
    assert (result.returncode, result.stdout) == (7, "out in\n")
    assert "\nerr\n" in result.stderr
    assert "ended with status 7 before it answered" in result.stderr
    assert run("sh", "-c", "kill -9 $$", flags=door).returncode == 137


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
    script = f"trap '{handler}' INT; \"$@\" page:127.0.0.1:{{port}} & wait"
    wrapped = launch("run", "--", "sh", "-c", script, "sh", *PORTS, start_new_session=True)
    os.killpg(wrapped.pid, signal.SIGINT)
    assert wrapped.wait() == status
    assert wrapped.output.count("got it") == bool(handler)


@DOORS
@pytest.mark.parametrize("victim", ["wrapper", "its group"])
def test_nothing_outlives_a_killed_wrapper(launch, scratch, door, victim):
    script = "trap '' TERM HUP; (setsid sleep 600 &); sleep 600 & echo up; wait"
    wrapped = launch("run", *door, "--", "sh", "-c", script, wait=False, start_new_session=True)
    wrapped.wait_for("up\n")
    children = psutil.Process(wrapped.pid).children(recursive=True)
    assert len(children) >= 4
    os.kill(wrapped.pid if victim == "wrapper" else -wrapped.pid, signal.SIGKILL)
    eventually(lambda: not any(is_alive(child.pid) for child in children))
    assert list((scratch / "run").glob("run-*")) == []


def test_the_socket_is_in_a_private_folder():
    assert run("sh", "-c", 'stat -c %a "$(dirname {socket})"').stdout == "700\n"


def test_without_pasta_the_tool_runs_and_one_line_says_what_is_missing(launch):
    wrapped = launch(
        "run", "--namespace", "--", *PORTS, "page:127.0.0.1:7001", env={"PATH": "/nowhere"}
    )
    assert wrapped.client.get("/").text == "7001"
    (line,) = (line for line in wrapped.output.splitlines() if "cannot reach" in line)
    assert "passt" in line


@pytest.mark.parametrize("ready", [True, False], ids=["ready", "starting"])
def test_a_tool_is_listed_and_can_be_stopped(launch, ready):
    place = "page:127.0.0.1:{port}" if ready else "grpc:127.0.0.1:{port}"
    wrapped = launch("run", "--", *PORTS, place, wait=ready)
    wrapped.wait_for("did ")
    family = psutil.Process(wrapped.pid).children(recursive=True)
    listed = cli("list").stdout
    assert ("starting" in listed, "ports.py" in listed) == (not ready, True)
    assert cli("stop", "ports").returncode == 0
    assert not any(is_alive(each.pid) for each in family)
    assert wrapped.wait() == 128 + signal.SIGTERM


def test_without_proc_the_tree_is_read_from_ps(spawn, monkeypatch):
    script = "sh -c 'sleep 600; :' & echo up; wait"
    job = spawn("sh", "-c", script, wait=False, process_group=0)
    job.wait_for("up")
    eventually(lambda: len(list(processes.descendants(job.pid))) == 2)
    in_proc = list(processes.descendants(job.pid))
    monkeypatch.setattr(processes, "PROC_LISTS_CHILDREN", False)
    assert list(processes.descendants(job.pid)) == in_proc
    os.killpg(job.pid, signal.SIGKILL)
