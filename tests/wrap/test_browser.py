"""A browser that the tool opens."""

import json
import os
import sys

import httpx
import psutil
import pytest

from hostlatch.wrap.browser import local_page
from tests.support.processes import HOSTLATCH, eventually, free_port
from tests.wrap.wrapping import KNOCK, PORTS, through_exec

OPENERS = {
    "python": f"{sys.executable} -m webbrowser",
    "xdg-open": "xdg-open",
    "gio": "gio open",
    "a copy of xdg-open": '[ -n "$(xdg-mime query default x-scheme-handler/http)" ] || "$BROWSER"',
}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def visits(scratch, monkeypatch, port):
    """The user's browser. It notes what it is to show, and what it gets from the tool's port."""
    folder = scratch / "desktop"
    folder.mkdir()
    knock = " ".join(map(str, [*KNOCK, port]))
    scripts = {
        "browser": f'echo "[\\"$1\\", $PPID, \\"$({knock})\\"]" >> {folder}/visits',
        "xdg-mime": "echo firefox.desktop",
        "gio": 'echo "the real gio: $*"',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "visits").touch()
    monkeypatch.setenv("BROWSER", str(folder / "browser"))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: list(map(json.loads, (folder / "visits").read_text().splitlines()))


def start(spawn, port, script, *flags):
    tool = ["sh", "-c", f'{script}; exec "$@"', "sh", *PORTS, f"page:127.0.0.1:{port}"]
    return spawn(HOSTLATCH, "run", "--port", 0, *flags, "--", *tool)


def landing(wrapped):
    return httpx.get(wrapped.url).headers["location"]


@pytest.mark.slow
@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_the_tools_url_becomes_the_landing_path_of_one_tab(spawn, visits, port, opener):
    wrapped = start(spawn, port, f"{opener} 'http://localhost:{port}/view/%2Fa b?x=1#top'")
    ((page, parent, reached),) = eventually(visits)
    assert (page[:5], parent, reached) == ("file:", wrapped.pid, "")
    assert landing(wrapped) == "/view/%2Fa%20b?x=1#top"


@pytest.mark.slow
def test_a_later_wish_opens_another_tab_and_path_wins(spawn, visits, port):
    wrapped = start(spawn, port, f"xdg-open http://127.0.0.1:{port}/theirs", "--path", "/mine")
    eventually(visits)
    assert landing(wrapped) == "/mine"
    through_exec("xdg-open", f"http://127.0.0.1:{port}/again")
    eventually(lambda: len(visits()) == 2)
    assert landing(wrapped) == "/mine"


@pytest.mark.slow
def test_another_page_is_opened_as_it_is_but_not_below_the_tool(spawn, visits, port):
    wrapped = start(spawn, port, "gio list", "--no-open")
    assert "the real gio: list" in wrapped.output
    through_exec("xdg-open", "https://login.example/?a=$(b)&c")
    assert eventually(visits) == [["https://login.example/?a=$(b)&c", wrapped.pid, ""]]
    assert landing(wrapped) == "/"
    assert psutil.Process(wrapped.pid).environ()["BROWSER"].endswith("desktop/browser")


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("http://localhost:8080", (8080, "/")),
        ("http://0.0.0.0:1/a?b=c#d", (1, "/a?b=c#d")),
        ("http://[::1]/x", (80, "/x")),
        ("http://127.0.0.1:1//evil.test/", (1, "/evil.test/")),
        ("http://localhost.evil.test:1/", None),
        ("http://localhost:99999/", None),
        ("https://localhost:1/", None),
        ("file:///no/such/file", None),
        ("/dev/zero", None),
    ],
)
def test_which_urls_are_local(url, page):
    assert local_page(url) == page


def test_a_redirect_file_is_followed(scratch):
    file = scratch / "server open.html"
    file.write_text(
        '<meta http-equiv="refresh" content="1;url=http://localhost:8/lab?a=1&amp;b" />'
    )
    assert local_page(file.as_uri()) == (8, "/lab?a=1&b")
