"""Real tools, unmodified, through `hostlatch run`: `make test-tools`.

They run as an ordinary user, for whom user namespaces are turned off.
"""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.as_user import as_user, libc
from tests.support.contract import TRUSTED_HOST, assert_refusals, secret_in
from tests.support.processes import HOSTLATCH, ROOT, free_port
from tests.support.users import THIRD
from tests.wrap.wrapping import KNOCK, knock, output_of, without

pytestmark = pytest.mark.timeout(400)

TOOLS = Path(os.environ["TOOLS_BIN"])
IS_ROOT = os.geteuid() == 0
NEW_NETWORK = 0x40000000
QUIET = {
    "DO_NOT_TRACK": "true",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
}


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    """Root can make sure that no tool calls home, whatever its settings say."""
    if IS_ROOT:
        libc("unshare", NEW_NETWORK)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@pytest.fixture
def user(scratch, monkeypatch):
    """Return the words that start a command as that user, who gets the files made so far."""
    for name, value in (QUIET | {"XDG_CACHE_HOME": scratch / "cache", "TMPDIR": scratch}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", f"{TOOLS}:{os.environ['PATH']}")
    return lambda: [*as_user(scratch), *without("user namespaces")]


def assert_strangers_get_no_byte(tool, user):
    family = {each.pid for each in psutil.Process(tool.pid).children(recursive=True)}
    sockets = [each for each in psutil.net_connections() if each.pid in family]
    listeners = {each.laddr for each in sockets if each.status == "LISTEN"}
    assert tool.own_port in {port for _, port in listeners}
    for address, port in listeners:
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        assert knock(port, address) == b""
        assert output_of(*user(), *KNOCK, port, address) == ""
        if IS_ROOT:
            assert knock(port, address, THIRD) == b""


@pytest.fixture
def wrap(page, spawn, scratch, home, user):
    def wrap(*command):
        assert subprocess.run([*user(), "unshare", "--user", "true"]).returncode != 0
        flags = ["--no-open", "--port", 0, "--home", home, "--trusted-host", TRUSTED_HOST]
        prefix = [*user(), HOSTLATCH, "run", *flags, "--"]
        tool = spawn(*prefix, *command, cwd=scratch, wait=False).wait_for_links(200)
        tool.own_port = int(tool.wait_for(r"is ready on port (\d+)")[1])
        assert psutil.Process(tool.pid).uids().real != 0
        assert_strangers_get_no_byte(tool, user)
        assert_refusals(tool, secret_in(home), "GET", "/")
        assert_refusals(tool, secret_in(home), "WEBSOCKET", "/_stcore/stream")
        page.set_default_timeout(60_000)
        page.goto(tool.private_url)
        return tool

    return wrap


def test_tensorboard_plots_a_run(wrap, page, scratch):
    write = (
        "from tensorboard.summary import Writer; w = Writer('runs/first')\n"
        "for step in range(50): w.add_scalar('my_loss', 1 / (step + 1), step)\n"
        "w.close()"
    )
    subprocess.run([TOOLS / "python", "-c", write], cwd=scratch, check=True)
    wrap("tensorboard", "--logdir", "runs")
    card = page.locator("scalar-card")
    card.wait_for()
    expect(card).to_contain_text("my_loss")
    expect(card).to_contain_text("0.02")


def test_streamlit_takes_an_upload_and_reruns(wrap, page, scratch):
    (scratch / "app.py").write_text(
        "import streamlit as st\n"
        "if file := st.file_uploader('Numbers'):\n"
        "    st.write(f'The sum is {sum(map(int, file.read().split()))}')\n"
    )
    wrap("streamlit", "run", "app.py", "--server.headless=true", "--server.address=127.0.0.1")
    upload = {"name": "numbers.txt", "mimeType": "text/plain", "buffer": b"20 22"}
    page.locator("input[type=file]").set_input_files(upload)
    expect(page.get_by_text("The sum is 42")).to_be_visible()


def test_gradio_runs_a_function(wrap, page, scratch):
    (scratch / "demo.py").write_text(
        "import gradio as gr\ngr.Interface(lambda name: name[::-1], 'text', 'text').launch()"
    )
    wrap("python", "demo.py")
    page.get_by_label("name").fill("stressed")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_label("output")).to_have_value("desserts")


def test_mlflow_creates_an_experiment(wrap, page, scratch):
    tool = wrap("mlflow", "server", "--workers", 1, "--port", "{port}")
    page.get_by_text("Experiments").first.click()
    page.get_by_test_id("create-experiment-button").click()
    page.get_by_placeholder("Input an experiment name").fill("through the gate")
    page.get_by_role("dialog").get_by_role("button", name="Create").click()
    expect(page.get_by_text("through the gate").first).to_be_visible()
    path = "/api/2.0/mlflow/experiments/get-by-name?experiment_name=through the gate"
    assert tool.client.get(path).json()["experiment"]["name"] == "through the gate"
    assert (scratch / "mlflow.db").stat().st_uid == psutil.Process(tool.pid).uids().real


TRAIN = """
import pathlib, sys, mlflow
mlflow.set_tracking_uri(f"http://127.0.0.1:{sys.argv[1]}")
with mlflow.start_run() as run:
    mlflow.log_metric("loss", 0.25)
    pathlib.Path("weights.txt").write_text("42")
    mlflow.log_artifact("weights.txt")
print("logged", run.info.run_id)
"""


def test_mlflows_client_logs_a_run_and_an_artifact_through_exec(wrap, user, scratch):
    (scratch / "train.py").write_text(TRAIN)
    tool = wrap("mlflow", "server", "--workers", 2, "--port", "{port}")
    train = ["env", "MLFLOW_HTTP_REQUEST_MAX_RETRIES=0", "python", "train.py", str(tool.own_port)]
    alone = subprocess.run([*user(), *train], cwd=scratch, capture_output=True, text=True)
    assert "reset by peer" in alone.stderr or "Broken pipe" in alone.stderr
    logged = output_of(*user(), HOSTLATCH, "exec", "mlflow", "--", *train, cwd=scratch)
    run_id = logged.split()[-1]
    run = tool.client.get(f"/api/2.0/mlflow/runs/get?run_id={run_id}").json()["run"]
    assert [(each["key"], each["value"]) for each in run["data"]["metrics"]] == [("loss", 0.25)]
    assert tool.client.get(f"/get-artifact?path=weights.txt&run_uuid={run_id}").text == "42"
    assert_strangers_get_no_byte(tool, user)


def test_vite_reloads_a_module_and_restarts(wrap, page, scratch):
    def write_module(text):
        source = f"document.querySelector('p').textContent = '{text}'; import.meta.hot.accept()"
        (scratch / "main.js").write_text(source)

    shutil.copytree(ROOT / "build/vite/node_modules", scratch / "node_modules", symlinks=True)
    (scratch / "index.html").write_text(
        '<input><p></p><script type="module" src="main.js"></script>'
    )
    (scratch / "vite.config.mjs").write_text("export default {}")
    write_module("first")
    with page.expect_console_message(lambda said: "[vite] connected" in said.text, timeout=200_000):
        tool = wrap("npx", "--offline", "vite")
    assert "Open vite:" in tool.output
    page.locator("input").fill("kept")
    write_module("second")
    expect(page.locator("p")).to_have_text("second")
    expect(page.locator("input")).to_have_value("kept")
    port = free_port()
    (scratch / "vite.config.mjs").write_text(f"export default {{server: {{port: {port}}}}}")
    tool.wait_for(f"now leads to vite's port {port}")
    page.reload()
    expect(page.locator("p")).to_have_text("second")
