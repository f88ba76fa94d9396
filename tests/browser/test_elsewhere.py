"""Away from the usual desktop: no `*.localhost`, WebKit, and a real SSH tunnel."""

import os
import re
import shlex
from urllib.parse import urljoin

import pytest

from tests.support.browsers import (
    NUMERIC_ONLY,
    ChromiumTabs,
    clean,
    launched_chromium,
    wait_for_page,
)
from tests.support.processes import HOSTLATCH, accepts, cli, eventually, free_port
from tests.support.servers import other_site
from tests.support.ssh import sshd

pytestmark = pytest.mark.slow

CALL_AND_SOCKET = """{
    const payload = {args: {}}, method = "settings/describe";
    const body = JSON.stringify({type: "client-request", rpcId: "1", method, payload});
    const headers = {"content-type": "application/json"};
    const reply = await (await fetch(`/api/${method}`, {method: "POST", headers, body})).json();
    const socket = new WebSocket(`ws://${location.host}/api/remote.mux`);
    const open = {type: "open", streamId: "a", endpoint: "a/b", payload};
    socket.onopen = () => socket.send(JSON.stringify(open));
    const frame = await new Promise((done) => (socket.onmessage = socket.onclose = done));
    return [reply.result.ok, JSON.parse(frame.data).streamId];
}"""


def test_where_the_private_name_does_not_resolve_the_hand_off_goes_on(spawn, opened):
    tool = spawn(HOSTLATCH, "serve", "addresses:app", "--port", 0, "--path", "/dash/")
    with launched_chromium(NUMERIC_ONLY) as chromium:
        tabs = ChromiumTabs(chromium.new_page())
        tabs.visit(opened())
        wait_for_page(tabs, f"{tool.origin}/dash/", "The app saw /dash/")


def test_webkit_signs_in_calls_and_opens_a_socket(webkit_tabs, spawn, opened):
    web = spawn(HOSTLATCH, "web", "--port", 0)
    for link, address in ((opened(), web.private_url), (web.url, web.url)):
        webkit_tabs.visit(link)
        wait_for_page(webkit_tabs, clean(address), "Signed in")
        assert webkit_tabs.run(CALL_AND_SOCKET) == [True, "a"]


def test_webkit_gets_in_by_pasting_and_by_continue(webkit_tabs, launch):
    tool = launch("serve", "addresses:app")
    target = urljoin(tool.private_url, "/callback?code=1")
    webkit_tabs.visit(target)
    webkit_tabs.enter("input", tool.private_url)
    wait_for_page(webkit_tabs, target, "The app saw /callback [code=1]")
    with other_site(target) as site:
        webkit_tabs.visit(site.origin)
        webkit_tabs.click("#same")
        wait_for_page(webkit_tabs, target, "Open the launch link")
    webkit_tabs.click("#continue")
    wait_for_page(webkit_tabs, target, "The app saw /callback [code=1]")


def test_the_printed_ssh_command_leads_a_browser_in(spawn, cleanup, scratch):
    server = cleanup.enter_context(sshd(scratch / "ssh"))
    settings = [f"{name}={os.environ[name]}" for name in ("HOME", "HOSTLATCH_RUNTIME_DIR")]
    web = spawn(server.ssh, "host", shlex.join(["env", *settings, HOSTLATCH, "web", "--port=0"]))
    cleanup.callback(cli, "stop")
    arguments = web.wait_for(r"run there: ssh (.*)\n")[1]
    assert re.fullmatch(
        rf"-L {web.port}:localhost:{web.port} -p {server.port} \S+@127.0.0.1", arguments
    )

    # Both ends are on this machine, so the near one needs another port.
    near = free_port()
    arguments = arguments.replace(f"-L {web.port}:", f"-L {near}:")
    spawn(server.ssh, "-N", *shlex.split(arguments), wait=False)
    eventually(lambda: accepts(near))
    url = web.private_url.replace(f":{web.port}/", f":{near}/")
    with launched_chromium() as chromium:
        tabs = ChromiumTabs(chromium.new_page())
        tabs.visit(url)
        wait_for_page(tabs, clean(url), "Signed in")
        assert tabs.run(CALL_AND_SOCKET) == [True, "a"]
