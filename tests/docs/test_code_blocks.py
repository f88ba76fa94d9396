"""The manual's code runs as it is written, apart from its port numbers."""

import os
import re
import signal
import subprocess
import sys

import httpx
import pytest

from hostlatch import Host
from tests.support.gates import SECRET_TEXT
from tests.support.installs import copy_of_project, pip_environment
from tests.support.mux import next_frame, open_stream
from tests.support.processes import BIN, ROOT, free_port


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


# By first line. A Python block's first line names its file.
BLOCKS = {
    code.partition("\n")[0]: code
    for page in ("README.md", "docs/library.md")
    for _, code in blocks(page)
}
SERVERS = {
    "# hello.py": "Only you can see this.",
    "hostlatch run -- python -m http.server": "hello.py",
    "hostlatch web": "<title>",
    "# tool.py": '"ok"',
    "hostlatch serve tool:app --public /health": '"ok"',
    "# own_asgi.py": '"ok"',
    "# own_wsgi.py": '"ok"',
    "gunicorn own_wsgi:app": '"ok"',
}
CLIENTS = ["# script.py", "umask 077  # The jar is as good as the login."]
OTHERS = ["make run", "make test", "pip install .", "# gunicorn.conf.py", "# test_sign_in.py"]


@pytest.fixture
def command(scratch, monkeypatch):
    """Write every Python block to its file. Return a function that gives a block's command."""
    port = str(free_port())

    def on_free_port(code):
        code = re.sub(r"\b(8000|3080)\b", port, code)
        code = re.sub(r"hostlatch (web|serve|run)\b", rf"\g<0> --port {port}", code)
        return re.sub(r"hostlatch\.serve\(\w+", rf"\g<0>, port={port}", code)

    for title, code in BLOCKS.items():
        if title.endswith(".py"):
            (scratch / title[2:]).write_text(on_free_port(code))
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.chdir(scratch)

    def command(title):
        if title.endswith(".py"):
            return ["python", title[2:]]
        return ["bash", "-ec", on_free_port(BLOCKS[title])]

    return command


@pytest.fixture
def start(spawn, cleanup, scratch):
    def start(command, cwd=scratch, **options):
        server = spawn(*command, cwd=cwd, wait=False, process_group=0, **options)
        cleanup.callback(os.killpg, server.pid, signal.SIGINT)  # As Ctrl-C does.
        return server.wait_for_links(600)

    return start


def test_every_block_has_a_test():
    assert sorted(BLOCKS) == sorted([*SERVERS, *CLIENTS, *OTHERS])
    assert len(BLOCKS) == len(blocks("README.md") + blocks("docs/library.md"))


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


def test_an_adopters_tests_sign_in(command):
    assert b"2 passed" in subprocess.check_output(["python", "-m", "pytest", "test_sign_in.py"])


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


def test_the_sample_files_load(home):
    home.mkdir()
    for name, (_, text) in zip(
        [".credentials.yaml", "hostlatch-settings.yaml"], blocks("docs/cli.md"), strict=True
    ):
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
