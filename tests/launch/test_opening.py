"""How the link gets to a browser, with scripts that stand in for one."""

import getpass
import os
import socket
import sys
from pathlib import Path
from urllib.request import url2pathname

import httpx
import psutil
import pytest

from hostlatch.launch.hand_off import HandOff
from hostlatch.launch.links import Links
from hostlatch.launch.ssh import tunnel_advice
from tests.support.processes import HOSTLATCH, assert_clear_error, cli, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def program(scratch, monkeypatch):
    """Write a shell script into a folder that comes first on the PATH."""
    folder = scratch / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)

    def program(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)

    return program


@pytest.fixture
def browser(program, scratch):
    """Write a browser that notes its arguments, and return where it does."""

    def browser(name="browser", then=""):
        notes = scratch / "arguments"
        program(name, f'printf %s "$*" > {notes}.new; mv {notes}.new {notes}; {then}')
        return notes

    return browser


def hand_offs():
    return list(Path.home().glob("*.html"))


@pytest.mark.parametrize("ending", ["use", "exit", "revoke"])
def test_the_browser_gets_a_private_file_that_goes_away(spawn, browser, ending):
    notes = browser(then="sleep 3")
    web = spawn(HOSTLATCH, "web", "--port", 0, env={"BROWSER": "browser"})
    eventually(notes.exists)
    page = Path(url2pathname(notes.read_text().removeprefix("file://")))
    assert (page.parent, page.name.startswith(".")) == (Path.home(), False)
    assert page.stat().st_mode & 0o777 == 0o600
    assert web.private_url in page.read_text()
    for child in psutil.Process(web.pid).children(recursive=True):
        assert web.token not in str(child.cmdline()) + str(child.environ())
    if ending == "revoke":
        cli("revoke")
        web.wait_for("new link")
    else:
        httpx.get(web.url) if ending == "use" else web.stop()
    assert not page.exists()


def test_an_unused_file_times_out(monkeypatch):
    monkeypatch.setattr("hostlatch.launch.hand_off.LIFETIME_SECONDS", 0.1)
    page = HandOff(Links("tool", "http://a.localhost/", "http://127.0.0.1/")).path
    eventually(lambda: not page.exists())


@pytest.mark.parametrize(("minutes", "kept"), [(1.5, True), (2.5, False)])
def test_another_processs_file_is_left_to_a_slow_browser_for_two_minutes(minutes, kept):
    other = Path.home() / "hostlatch-open-12345678.html"
    other.touch()
    os.utime(other, (other.stat().st_mtime - 60 * minutes,) * 2)
    HandOff(Links("tool", "http://a.localhost/", "http://127.0.0.1/")).remove()
    assert hand_offs() == ([other] if kept else [])


def test_open_says_opened_only_if_the_opener_succeeded(web, program, browser, monkeypatch):
    assert_clear_error(cli("open"), "No browser opened", "hostlatch url")
    # The standard library takes this opener's start for its success.
    program("xdg-open", "sleep 0.2; exit 3")
    only_ours = {"DISPLAY": ":none", "PATH": os.environ["PATH"].partition(":")[0]}
    assert_clear_error(cli("open", env=os.environ | only_ours), "No browser opened")

    notes = browser()
    monkeypatch.setenv("BROWSER", "missing:xdg-open:browser --new-tab %s")
    result = cli("open")
    assert (result.returncode, web.token in result.stdout) == (0, False)
    assert web.private_url in Path(notes.read_text().removeprefix("--new-tab file://")).read_text()


def test_each_of_two_quick_opens_keeps_its_page_until_it_is_used(web, browser, monkeypatch):
    notes = browser()
    monkeypatch.setenv("BROWSER", "browser")
    assert cli("open").returncode == cli("open").returncode == 0
    httpx.get(web.url)
    assert [page.as_uri() for page in hand_offs()] == [notes.read_text()]
    httpx.get(web.url)
    assert hand_offs() == []


def test_a_text_only_browser_is_not_started(web, browser):
    notes = browser("lynx")
    assert_clear_error(cli("open", env=os.environ | {"TERM": "xterm"}), "No browser opened")
    assert not notes.exists()


def test_a_browser_that_fails_changes_nothing(spawn, browser):
    notes = browser(then="echo noise; exit 1")
    web = spawn(HOSTLATCH, "web", "--port", 0, env={"BROWSER": "browser"})
    eventually(lambda: notes.exists() and not hand_offs())
    assert web.client.get("/").status_code == 200
    assert len(web.output.splitlines()) == 2


@pytest.mark.parametrize(
    ("name", "variables", "flags"),
    [("rundll32.exe", {}, "url.dll,FileProtocolHandler "), ("a.exe", {"BROWSER": "a.exe"}, "")],
)
def test_a_windows_browser_under_wsl_gets_a_windows_path(
    web, program, browser, name, variables, flags
):
    program("wslpath", r"""printf '\\\\wsl.localhost\\Debian%s\n' "$2" | tr / '\\'""")
    notes = browser(name)
    assert cli("open", env=os.environ | variables | {"WSL_DISTRO_NAME": "Debian"}).returncode == 0
    assert notes.read_text() == f"{flags}file://wsl.localhost/Debian{hand_offs()[0]}"


def test_a_frozen_tool_opens_the_browser_and_not_itself(spawn, program, browser, scratch):
    """These are the things that PyInstaller changes."""
    notes = browser(then=f'echo "[$LD_LIBRARY_PATH]" > {scratch}/libraries')
    program("tool", f"touch {scratch}/second-copy")
    code = (
        "import sys, flasky, hostlatch\n"
        f"sys.frozen, sys._MEIPASS, sys.executable = True, '/bundle', '{scratch}/bin/tool'\n"
        "hostlatch.serve(flasky.app, port=0)"
    )
    libraries = {"LD_LIBRARY_PATH": "/bundle:/own", "LD_LIBRARY_PATH_ORIG": "/own"}
    spawn(sys.executable, "-c", code, env={"BROWSER": "browser", **libraries})
    eventually(lambda: (scratch / "libraries").exists() and (scratch / "libraries").read_text())
    assert (scratch / "libraries").read_text() == "[/own]\n"
    assert (notes.read_text()[:7], (scratch / "second-copy").exists()) == ("file://", False)


def test_under_ssh_the_tunnel_is_printed_in_place_of_opening_a_browser(spawn, browser):
    notes = browser()
    env = {"BROWSER": "browser", "SSH_CONNECTION": "127.0.0.1 50000 127.0.0.1 22"}
    web = spawn(HOSTLATCH, "web", "--port", 0, env=env)
    web.wait_for(f"ssh -L {web.port}:localhost:{web.port} {getpass.getuser()}@127.0.0.1\n")
    assert web.client.get("/").status_code == 200
    assert (psutil.Process(web.pid).children(), notes.exists(), hand_offs()) == ([], False, [])
    assert "ssh -L" in cli("url", env=os.environ | env).stderr


@pytest.mark.parametrize(
    ("connection", "destination"),
    [
        ("::1 1 ::1 2222", "-p 2222 me@::1"),
        ("", "me@node7"),
        ("::1 1 login 22", "-J me@login me@node7"),
        ("::1 1 fd00::1 2222", "-J 'me@[fd00::1]:2222' me@node7"),
    ],
)
def test_the_tunnel_leads_to_this_machine(monkeypatch, connection, destination):
    monkeypatch.setenv("SSH_CONNECTION", connection)
    monkeypatch.setenv("LOGNAME", "me")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7")
    monkeypatch.setattr("hostlatch.launch.ssh._is_this_machine", lambda address: address == "::1")
    assert tunnel_advice(3081).endswith(f": ssh -L 3081:localhost:3081 {destination}")
