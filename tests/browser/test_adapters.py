"""Apps on aiohttp and Tornado, in Chromium."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.processes import ROOT, cli, free_port

pytestmark = pytest.mark.slow


def test_an_aiohttp_apps_socket_works_until_revoke(start_way, page, home):
    server = start_way("aiohttp")
    page.goto(server.private_url)
    expect(page.locator("body")).to_contain_text("echoed")
    assert cli("revoke", "--home", home).returncode == 0
    expect(page.locator("body")).to_contain_text("1008")
    server.wait_for(r"GET /\?token=\[hidden\]")
    assert server.output.count(server.token) == 2


def test_the_guides_bokeh_app_answers_a_click(spawn, page, scratch):
    (code,) = re.findall(
        r"# own_bokeh.py\n(.*?)```", (ROOT / "docs/own-server.md").read_text(), re.S
    )
    logging = "import logging; logging.basicConfig(level=logging.INFO)\n"
    (scratch / "own_bokeh.py").write_text(logging + code.replace("8000", str(free_port())))
    server = spawn(sys.executable, "own_bokeh.py", cwd=scratch, env={"BROWSER": "true"})
    assert page.goto(f"{server.origin}/static/js/bokeh.min.js").status == 401
    page.goto(server.private_url)
    page.get_by_role("button", name="Ask the server").click()
    expect(page.get_by_role("button", name="It answered")).to_be_visible()
    server.wait_for("101 GET /ws")
    assert server.output.count(server.token) == 2
