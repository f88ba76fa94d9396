"""`hostlatch serve --reload`."""

import json
import os
import re
import signal
from contextlib import suppress

import httpx
import psutil
import pytest

from hostlatch.launch.reloading.changes import Sources
from tests.support.processes import accepts, assert_clear_error, cli, eventually, is_alive

pytestmark = pytest.mark.slow

APP = """
import words
async def app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200, "headers": []})
        return await send({"type": "http.response.body", "body": words.WORD.encode()})
    for step in ("startup", "shutdown"):
        await receive(); print(step, flush=True); await send({"type": f"lifespan.{step}.complete"})
"""


@pytest.fixture
def project(scratch):
    folder = scratch / "project"
    folder.mkdir()
    (folder / "tool.py").write_text(APP)
    (folder / "words.py").write_text("WORD = 'one'")
    return folder


@pytest.fixture
def server(launch, project):
    return launch("serve", "tool:app", "--reload", cwd=project, process_group=0)


def wait_for_word(server, word):
    def says_it():
        assert accepts(server.port)
        with suppress(httpx.NetworkError, httpx.RemoteProtocolError):  # The old worker is leaving.
            return server.client.get("/").text == word

    eventually(says_it, 30)


def test_an_edit_shows_under_the_same_link_and_login_even_after_a_mistake(server, project):
    wait_for_word(server, "one")
    words = project / "words.py"
    # As an editor does that saves twice in one second.
    later = words.stat().st_mtime_ns + 1000
    (project / "draft").write_text("WORD = 'two'")
    os.utime(project / "draft", ns=(later, later))
    (project / "draft").replace(words)
    wait_for_word(server, "two")

    words.write_text("WORD = ")
    server.wait_for(r"(?s)SyntaxError.*starts again when")
    assert cli("url", "tool", "--numeric").stdout.strip() == server.url
    words.write_text("from more import WORD")
    server.wait_for(r"(?s)No module named 'more'.*starts again when")
    (project / "more.py").write_text("WORD = 'three'")
    wait_for_word(server, "three")

    assert httpx.get(server.url).status_code == 303
    assert server.output.count(server.token) == 2
    for process in psutil.Process(server.pid).children(recursive=True):
        assert server.token not in str(process.environ()) + str(process.cmdline())


@pytest.mark.parametrize("how", ["Ctrl-C", "stop", "kill"])
def test_no_worker_outlives_it(server, how):
    children = psutil.Process(server.pid).children(recursive=True)
    if how == "Ctrl-C":
        os.killpg(server.pid, signal.SIGINT)
    else:
        cli("stop") if how == "stop" else server.process.kill()
    assert server.wait() == (-signal.SIGKILL if how == "kill" else 0)
    eventually(lambda: not any(is_alive(child.pid) for child in children))
    assert server.output.splitlines()[3:] == ["shutdown"]
    assert not accepts(server.port)


def test_a_host_keeps_its_own_name_and_its_link(launch, project):
    (project / "app.py").write_text("import hostlatch\nhost = hostlatch.Host('notes')\n")
    server = launch("serve", "app:host", "--reload", cwd=project)
    assert [row["name"] for row in json.loads(cli("list", "--json").stdout)] == ["notes"]
    with (project / "app.py").open("a") as file:
        file.write("host.remote('notes/count')(lambda: 7); print('edited', flush=True)\n")
    server.wait_for("edited")
    assert server.call("notes/count") == 7


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [(["nope:app"], "no module 'nope'"), (["tool:app", "--name", "a b"], "usable name")],
)
def test_a_mistake_in_the_command_ends_it(project, arguments, phrase):
    result = cli("serve", "--reload", "--port", 0, "--no-open", *arguments, cwd=project)
    assert_clear_error(result, phrase)


def test_only_the_projects_python_files_count(project, scratch):
    package = scratch / "package"
    sources = Sources(str(project))
    sources.include([str(package), str(project / "inner")])
    ignored = [".git/a.py", "node_modules/a.py", "env/pyvenv.cfg", "env/a.py", "data.db", ".#a.py"]
    counted = [project / "inner" / "new.py", package / "new.py"]
    for path in [*(project / name for name in ignored), *counted]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    (project / "words.py").unlink()
    assert sorted(sources.changed()) == sorted(map(str, [*counted, project / "words.py"]))
    assert sources.changed() == []


def test_revoke_holds_across_restarts(server, project):
    wait_for_word(server, "one")
    assert cli("revoke").returncode == 0
    url = cli("url", "--numeric").stdout.strip()
    server.wait_for(re.escape(url))
    for starts in (2, 3):
        assert server.client.get("/").status_code == httpx.get(server.url).status_code == 401
        assert httpx.get(url).status_code == 303
        assert cli("reload").returncode == 0
        server.wait_for(rf"(?s)(startup\n.*){{{starts}}}")
