"""Four real tools, unmodified, through `hostlatch run` as an ordinary user: `make test-tools`."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.as_user import as_user
from tests.support.contract import TRUSTED_HOST, assert_contract, assert_refusals, secret_in
from tests.support.processes import HOSTLATCH

pytestmark = pytest.mark.timeout(400)

TOOLS = Path(os.environ["TOOLS_BIN"])
QUIET = {
    "DO_NOT_TRACK": "true",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
}


def listening():
    return {each.laddr for each in psutil.net_connections() if each.status == "LISTEN"}


@pytest.fixture
def wrap(spawn, scratch, home, page):
    def wrap(*command):
        before = listening()
        flags = ["--no-open", "--port", 0, "--home", home, "--trusted-host", TRUSTED_HOST]
        # With no pasta on the PATH, the tool cannot call home whatever its settings say.
        env = QUIET | {"PATH": TOOLS, "XDG_CACHE_HOME": scratch / "cache", "TMPDIR": scratch}
        prefix = [*as_user(scratch), HOSTLATCH, "run", *flags, "--"]
        tool = spawn(*prefix, *command, env=env, cwd=scratch, wait=False).wait_for_links(200)
        assert psutil.Process(tool.pid).uids().real != 0
        assert listening() - before == {("127.0.0.1", tool.port), ("::1", tool.port)}
        assert_contract(tool, secret_in(home), "GET", "/")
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
    wrap("streamlit", "run", "app.py", "--server.headless", "true")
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
    tool = wrap("mlflow", "server", "--workers", 1)
    page.get_by_text("Experiments").first.click()
    page.get_by_test_id("create-experiment-button").click()
    page.get_by_placeholder("Input an experiment name").fill("through the gate")
    page.get_by_role("dialog").get_by_role("button", name="Create").click()
    expect(page.get_by_text("through the gate").first).to_be_visible()
    path = "/api/2.0/mlflow/experiments/get-by-name?experiment_name=through the gate"
    assert tool.client.get(path).json()["experiment"]["name"] == "through the gate"
    assert (scratch / "mlflow.db").stat().st_uid == psutil.Process(tool.pid).uids().real
