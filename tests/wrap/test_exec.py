import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hostlatch.cli import main, wrapping
from tests.support.as_user import as_user
from tests.support.processes import HOSTLATCH, assert_clear_error, cli, free_port
from tests.wrap.wrapping import DOORS, KNOCK, PORTS, knock, output_of, run, through_exec

pytestmark = pytest.mark.slow


@pytest.fixture
def port():
    return free_port()


@DOORS
def test_a_command_and_its_descendants_reach_every_port_and_nobody_else(spawn, scratch, door, port):
    other, user = free_port(), as_user(scratch)
    places = [f"page:127.0.0.1:{port}", f"grpc:::1:{other}"]
    spawn(*user, HOSTLATCH, "run", "--no-open", "--port", 0, *door, "--", *PORTS, *places)
    guest = [*user, HOSTLATCH, "exec", "ports", "--"]
    assert output_of(*guest, *KNOCK, port) == str(port)
    # The second knock comes from an orphan in a session of its own.
    script = f'"$@" {other} ::1 | tr -cd 0-9; setsid --fork "$@" {port} | cat; pwd'
    reached = output_of(*guest, "sh", "-c", script, "sh", *KNOCK, cwd=scratch)
    assert reached == f"{other}{port}{scratch}\n"
    assert output_of(*user, *KNOCK, port) == output_of(*KNOCK, port) == ""


@DOORS
def test_signals_streams_and_the_status_are_the_commands_own(launch, spawn, door):
    launch("run", *door, "--", *PORTS, "page:127.0.0.1:{port}")
    result = cli("exec", "--", "sh", "-c", 'read a; echo "$a"; yes | head -1; exit 9', input="in\n")
    assert (result.returncode, result.stdout, result.stderr) == (9, "in\ny\n", "")
    script = "trap 'exit 5' USR1; echo up; while sleep 0.05; do :; done"
    for number, status in ((signal.SIGUSR1, 5), (signal.SIGTERM, -signal.SIGTERM)):
        guest = spawn(HOSTLATCH, "exec", "--", "sh", "-c", script, wait=False)
        guest.wait_for("up\n")
        guest.process.send_signal(number)
        assert guest.wait() == status


def test_admission_ends_with_the_command_and_is_for_one_tool(launch, spawn, port):
    other = free_port()
    launch("run", "--name", "one", "--", *PORTS, f"page:127.0.0.1:{port}")
    launch("run", "--name", "two", "--", *PORTS, f"page:127.0.0.1:{other}")
    assert output_of(HOSTLATCH, "exec", "one", "--", *KNOCK, other) == ""
    both = [HOSTLATCH, "exec", "one", "--", HOSTLATCH, "exec", "two", "--"]
    script = f'"$@" {port}; "$@" {other}'
    assert output_of(*both, "sh", "-c", script, "sh", *KNOCK) == f"{port}{other}"
    script = f'exec 3<&0; "$@" {port}; (read line <&3; echo " then"; "$@" {port}; echo end) &'
    command = [HOSTLATCH, "exec", "one", "--", "sh", "-c", script, "sh", *KNOCK]
    guest = spawn(*command, stdin=subprocess.PIPE, wait=False)
    assert guest.process.wait(20) == 0
    guest.process.stdin.close()
    guest.wait_for("end\n")
    assert guest.output == f"{port} then\nend\n"


@DOORS
def test_a_second_wrapped_tool_reaches_the_first(launch, spawn, door, port):
    own = free_port()
    launch("run", *door, "--", *PORTS, f"page:127.0.0.1:{port}")
    script = f'echo "reached $({" ".join(map(str, KNOCK))} {port})"; exec "$@" page:0.0.0.0:{own}'
    second = [HOSTLATCH, "run", "--no-open", "--port", 0, "--", "sh", "-c", script, "sh", *PORTS]
    wrapped = spawn(HOSTLATCH, "exec", "--", *second)
    assert f"reached {port}\n" in wrapped.output
    assert wrapped.client.get("/").text == str(own)
    assert knock(own) == b""


def test_a_tool_that_no_browser_could_reach_is_not_started(launch):
    launch("run", "--namespace", "--", *PORTS, "page:127.0.0.1:{port}")
    result = cli("exec", "--", "sh", "-c", f"cd /; {HOSTLATCH} run --no-open -- true")
    assert_clear_error(result, "hostlatch exec ports -- hostlatch run")
    nested = run(HOSTLATCH, "run", "--no-open", "--", "true", flags=["--name", "outer"])
    assert "hostlatch exec outer -- hostlatch run" in nested.stderr


def test_a_tool_can_be_reached_while_it_starts(launch, port):
    wrapped = launch("run", "--", *PORTS, f"grpc:127.0.0.1:{port}", wait=False)
    wrapped.wait_for("did grpc")
    assert through_exec(*KNOCK, port).endswith(str(port))


def test_mistakes_are_explained(launch, scratch):
    assert_clear_error(cli("exec", "--", "true"), "Nothing is running")
    assert_clear_error(cli("exec", "python", "train.py"), "after --")
    assert "[NAME] -- COMMAND" in cli("exec", "--help").stdout
    launch("web")
    assert_clear_error(cli("exec", "--", "true"), "not started by `hostlatch run`")
    first = launch("run", "--", *PORTS, "page:127.0.0.1:{port}")
    assert through_exec("echo", "--", "--help") == "-- --help\n"
    missing = cli("exec", "--", "no-such-program")
    assert_clear_error(missing, "no-such-program")
    assert missing.returncode == 127
    launch("run", "--", *PORTS, "page:127.0.0.1:{port}")
    assert_clear_error(cli("exec", "ports", "--", "true"), "--port", first.port)
    assert cli("exec", "--port", first.port, "--", "true").returncode == 0


def test_the_way_in_for_guests_is_owner_only(launch, scratch, port):
    launch("run", "--", *PORTS, f"page:127.0.0.1:{port}")
    (entrance,) = (scratch / "run").glob("run-*/exec")
    for folder in (entrance.parent, entrance.parent.parent):
        assert (folder.stat().st_mode & 0o777, folder.stat().st_uid) == (0o700, os.geteuid())


@pytest.mark.parametrize("subcommand", ["run", "exec"])
def test_windows_is_told_plainly(monkeypatch, subcommand):
    monkeypatch.setattr(wrapping, "IS_WINDOWS", True)
    result = CliRunner().invoke(main, [subcommand, "--", sys.executable])
    assert result.exit_code == 1
    assert f"`hostlatch {subcommand}` needs Linux or macOS" in result.output
