"""The manual's code runs as it is written, apart from its port numbers."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest

from hostlatch import Host
from tests.support.gates import SECRET_TEXT
from tests.support.installs import copy_of_project, pip_environment
from tests.support.manual import blocks, by_first_line, file_name, write_files
from tests.support.mux import next_frame, open_stream
from tests.support.processes import ROOT, free_port

pytestmark = pytest.mark.slow

BLOCKS = by_first_line("README.md", "docs/library.md", "docs/own-server.md")
SERVERS = {
    "# hello.py": "Only you can see this.",
    "hostlatch run -- python -m http.server {port}": "hello.py",
    "hostlatch web": "<title>",
    "# tool.py": '"ok"',
    "hostlatch serve tool:app --public /health --reload": '"ok"',
    "# own_asgi.py": '"ok"',
    "# own_wsgi.py": '"ok"',
    "# own_aiohttp.py": '"ok"',
    "# own_bokeh.py": "Bokeh Application",
    "gunicorn own_wsgi:app": '"ok"',
}
EMBEDDERS = ["# embedded.py", "# embedded_async.py"]
CLIENTS = [
    "# script.py",
    "# with_headers.py",
    "hostlatch cookie tool | sed 's/^/Cookie: /' | curl -s --header @- http://127.0.0.1:3080/",
]
OTHERS = ["make run", "make test", "pip install .", "# gunicorn.conf.py"]


@pytest.fixture
def command(scratch):
    """Write every Python block to its file. Return a function that gives a block's command."""
    port = str(free_port())

    def on_free_port(code):
        code = re.sub(r"\b(8000|3080)\b", port, code)
        code = re.sub(r"hostlatch (web|serve|run)\b", rf"\g<0> --port {port}", code)
        return re.sub(r"hostlatch\.serve\(\w+", rf"\g<0>, port={port}", code)

    write_files(scratch, map(on_free_port, BLOCKS.values()))

    def command(title):
        if name := file_name(title):
            return ["python", name]
        return ["bash", "-ec", on_free_port(BLOCKS[title])]

    return command


def test_every_block_has_a_test():
    assert sorted(BLOCKS) == sorted([*SERVERS, *EMBEDDERS, *CLIENTS, *OTHERS])


@pytest.mark.parametrize("title", SERVERS)
def test_a_server_admits_only_those_who_sign_in(command, start, title):
    server = start(command(title))
    assert httpx.get(server.origin).status_code == 401
    assert SERVERS[title] in server.client.get("/").text
    if "tool" in title:
        assert httpx.get(f"{server.origin}/health").status_code == 200


@pytest.mark.parametrize("title", CLIENTS)
def test_a_script_signs_in(command, start, title):
    start(command("# tool.py"))
    assert re.fullmatch(rb"{.ok.: ?[Tt]rue}\s*", subprocess.check_output(command(title)))


@pytest.mark.parametrize("title", EMBEDDERS)
def test_a_program_embeds_the_server(command, title):
    assert subprocess.check_output(command(title), stderr=subprocess.STDOUT) == b"{'ok': True}\n"


@pytest.mark.timeout(900)
def test_make_run_and_pip_install_work_in_a_fresh_copy(start, scratch):
    project = copy_of_project(scratch)
    # Without the flags of the make that runs these tests.
    env = pip_environment() | {"MAKEFLAGS": "", "PYTHON": sys.executable, "VENV": ".venv"}
    flags = {"ARGS": f"--no-open --port 0 --home {scratch}/home"}
    web = start(["bash", "-ec", BLOCKS["make run"]], cwd=project, env=env | flags)
    assert web.call("settings/describe")["namespaces"]

    install = f". .venv/bin/activate\n{BLOCKS['pip install .']}rm -r src\nhostlatch --version"
    output = subprocess.check_output(["bash", "-ec", install], cwd=project, env=env, text=True)
    assert output.splitlines()[-1].startswith("hostlatch ")


def test_ci_runs_the_readmes_test_command():
    assert f"\n{BLOCKS['make test']}" in (ROOT / ".ci" / "run").read_text()


def test_the_hosts_example_serves_calls_and_streams(launch, scratch):
    (scratch / "clock.py").write_text(dict(blocks("docs/host.md"))["python"])
    clock = launch("serve", "clock:host", cwd=scratch)
    assert re.fullmatch(r"\d\d:\d\d:\d\d", clock.call("clock/now", offset=60))
    clock.call("settings/update", ns="display", patch={"format": "tick"})
    with clock.socket() as mux:
        open_stream(mux, "clock/ticks")
        assert next_frame(mux)["value"] == "tick"


def test_the_sample_json_has_the_real_fields(launch):
    printed = launch("web", "--json", wait=False).wait_for(".*\n")[0]
    assert list(json.loads(dict(blocks("docs/cli.md"))["json"])) == list(json.loads(printed))


def test_the_sample_files_load(home):
    home.mkdir()
    samples = [text for language, text in blocks("docs/cli.md") if language == "yaml"]
    for name, text in zip([".credentials.yaml", "hostlatch-settings.yaml"], samples, strict=True):
        (home / name).touch(0o600)
        (home / name).write_text(re.sub("<.*>", SECRET_TEXT, text))
    host = Host("web")
    assert host.load(home=home).settings.current["connection"].trusted_hosts == ["devbox.lan"]
    assert host.credential("OPENAI_API_KEY") == "sk-example"


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=os.path.basename
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor
