"""The recipes work as they are written, apart from their port numbers."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.browsers import ChromiumTabs, clean, launched_chromium, wait_for_page
from tests.support.manual import by_first_line, write_files
from tests.support.processes import ROOT, accepts, cli, eventually, free_port
from tests.support.ssh import sshd

pytestmark = pytest.mark.slow

BLOCKS = by_first_line("docs/recipes.md")
DJANGO = ["# mysite/wsgi.py", "# manage.py", "python manage.py runserver 8000"]
VITE = ["# api.py", "// vite.config.js", "hostlatch url api | sed 's/:8000/:5173/'"]
SUITE = ["# notes.py", "# conftest.py", "# test_notes.py"]
TUNNELS = [
    "ssh -L 3080:localhost:3080 server",
    "ssh -J login.example.org -L 3080:localhost:3080 node042",
]


def follow(titles, folder):
    """Write the recipe's files, and return its last block as a command."""
    ports = {"8000": free_port(), "5173": free_port()}
    codes = [re.sub("8000|5173", lambda port: str(ports[port[0]]), BLOCKS[each]) for each in titles]
    write_files(folder, codes)
    return ["bash", "-ec", codes[-1]]


def test_every_block_has_a_test():
    assert list(BLOCKS) == [*DJANGO, *VITE, *SUITE, *TUNNELS]


def test_djangos_runserver(start, scratch):
    subprocess.run(["django-admin", "startproject", "mysite", "."], check=True)
    server = start(follow(DJANGO, scratch))
    for path in ("/", "/static/admin/css/base.css"):
        assert httpx.get(server.origin + path).status_code == 401
        assert server.client.get(path).status_code == 200

    children = psutil.Process(server.pid).children
    first = children()
    # Django takes its first look at the files some time after it starts.
    eventually(lambda: (scratch / "mysite/urls.py").touch() or children() != first)
    eventually(lambda: accepts(server.port))
    assert server.client.get("/").status_code == 200
    assert httpx.get(server.url).status_code == 303
    assert (cli("stop", "mysite").returncode, server.wait()) == (0, 0)
    assert server.output.count(server.token) == 2
    eventually(lambda: not accepts(server.port))


def test_vite_in_front_of_the_api(start, scratch):
    link_command = follow(VITE, scratch)
    page = scratch / "index.html"
    page.write_text(
        """<script type="module">
        const show = (text) => document.body.append(text, ".");
        show(await (await fetch("/api/greeting", {method: "POST"})).text());
        new WebSocket(`ws://${location.host}/api/news`).onmessage = (event) => show(event.data);
        </script>"""
    )
    start(["python", "api.py"])
    start([ROOT / "build/vite/node_modules/.bin/vite"], wait=False).wait_for("ready in")
    link = subprocess.check_output(link_command, text=True).split()[2]
    with launched_chromium() as chromium:
        tabs = ChromiumTabs(chromium.new_page())
        tabs.visit(clean(link))
        wait_for_page(tabs, clean(link), "unauthorized.")
        tabs.visit(link)
        wait_for_page(tabs, clean(link), '"hello".nothing new.')
        page.write_text(page.read_text().replace('"."', '"!"'))
        wait_for_page(tabs, clean(link), '"hello"!nothing new!')


def test_an_adopters_suite_writes_nothing_into_the_users_home(scratch):
    follow(SUITE, scratch)
    assert b"2 passed" in subprocess.check_output(["python", "-m", "pytest", "test_notes.py"])
    assert list(Path.home().iterdir()) == []


@pytest.mark.parametrize("title", TUNNELS)
def test_a_tunnel(start, cleanup, scratch, web, title):
    client, near = cleanup.enter_context(sshd(scratch / "ssh")).ssh, free_port()
    command = BLOCKS[title].replace("3080:localhost:3080", f"{near}:localhost:{web.port}")
    path = {"PATH": f"{client.parent}:{os.environ['PATH']}"}
    shell = start(["bash", "-ec", command], wait=False, env=path, stdin=subprocess.PIPE)
    cleanup.callback(shell.process.stdin.close)
    eventually(lambda: accepts(near))
    reply = httpx.get(f"http://127.0.0.1:{near}/?token={web.token}", follow_redirects=True)
    assert reply.status_code == 200
