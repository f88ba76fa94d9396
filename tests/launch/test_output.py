"""Where the link may be printed."""

import errno
import subprocess

import httpx
import pytest

import hostlatch
from tests.support.processes import HOSTLATCH, cli, eventually, hostlatch_command
from tests.support.servers import hello

pytestmark = pytest.mark.slow


@pytest.fixture
def log(scratch):
    path = scratch / "job.log"
    path.touch()
    path.chmod(0o644)
    return path


def test_a_log_that_others_can_read_is_made_private_first(spawn, home, log):
    spawn("sh", "-c", f'exec "$@" >> {log} 2>&1', "sh", *hostlatch_command(home, "web"), wait=False)
    eventually(lambda: "For scripts" in log.read_text())
    assert log.stat().st_mode & 0o777 == 0o600
    note, link, _ = log.read_text().splitlines()
    assert ("only its owner" in note, link.startswith("Open web")) == (True, True)


@pytest.mark.parametrize("command", ["url", "url --numeric", "url --json", "cookie"])
def test_every_command_that_prints_a_login_does_so(log, command):
    def printed_note():
        with log.open("a") as file:
            arguments = [HOSTLATCH, *command.split()]
            return subprocess.run(arguments, stdout=file, stderr=subprocess.PIPE).stderr

    with hostlatch.start(hello, port=0):
        assert b"only its owner" in printed_note()
        assert (log.stat().st_mode & 0o777, bool(log.read_text())) == (0o600, True)
        assert printed_note() == b""


def test_a_log_that_cannot_be_made_private_gets_no_link(monkeypatch, capsys):
    def refuse(stream):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr("hostlatch.launch.printing.make_stream_private", refuse)
    with hostlatch.start(hello, port=0, output="text") as running:
        assert httpx.get(running.numeric_url).status_code == 303
    out, err = capsys.readouterr()
    assert (out, "token=" in err, "hostlatch url" in err) == ("", False, True)


@pytest.mark.parametrize("redirection", [">&-", "<&- >&-", "> >(:)"])
def test_a_closed_stdout_changes_nothing(spawn, home, redirection):
    # `wait` returns once the pipe's reader has gone.
    script = f'exec {redirection}; wait; exec "$@"'
    web = spawn("bash", "-c", script, "bash", *hostlatch_command(home, "web"), wait=False)
    url = eventually(lambda: cli("url", "--numeric").stdout.strip())
    assert httpx.get(url, follow_redirects=True).status_code == 200
    assert (web.stop(), web.output) == (0, "")


def test_a_full_disk_is_said_and_stops_no_server(spawn, home):
    to_full_disk = ["sh", "-c", 'exec "$@" > /dev/full', "sh"]
    spawn(*to_full_disk, *hostlatch_command(home, "web"), wait=False).wait_for("No space left")
    assert httpx.get(cli("url", "--numeric").stdout.strip()).status_code == 303
    result = subprocess.run([*to_full_disk, HOSTLATCH, "cookie"], capture_output=True, text=True)
    assert (result.returncode != 0, "No space left" in result.stderr) == (True, True)
    assert "Traceback" not in result.stderr
