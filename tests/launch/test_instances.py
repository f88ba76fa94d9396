"""`list`, `url`, `open`, `reload` and `revoke`."""

import json
import os
import signal
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.contract import secret_in
from tests.support.processes import HOSTLATCH, assert_clear_error, cli


def listed():
    return json.loads(cli("list", "--json").stdout)


def test_instances_are_listed_by_their_default_names_without_tokens(launch, scratch):
    assert (listed(), cli("list").stdout) == ([], "Nothing is running.\n")
    servers = {"flasky": launch("serve", "flasky:app"), "web": launch()}
    assert listed() == [{"name": n, "port": s.port, "pid": s.pid} for n, s in servers.items()]
    table = [line.split() for line in cli("list").stdout.splitlines()]
    assert table[1:] == [[str(value) for value in row.values()] for row in listed()]
    assert (scratch / "run").stat().st_mode & 0o777 == 0o700

    assert cli("url", "web").stdout == servers["web"].output
    assert cli("url", "flasky", "--numeric").stdout == servers["flasky"].url + "\n"
    assert_clear_error(cli("url"), "flasky", "web")
    assert_clear_error(cli("url", "other"), "No such instance")


def test_two_instances_of_one_name_are_told_apart_by_port(launch):
    first, second = launch(), launch()
    assert_clear_error(cli("url", "web"), "--port", first.port, second.port)
    assert cli("url", "web", "--port", second.port).stdout == second.output


def test_a_killed_process_leaves_nothing_behind(web, scratch):
    web.process.kill()
    web.wait()
    assert_clear_error(cli("url"), "Nothing is running")
    assert list((scratch / "run").iterdir()) == []


def test_a_socket_folder_that_others_can_enter_is_refused(scratch):
    (scratch / "run").mkdir()
    (scratch / "run").chmod(0o755)
    assert_clear_error(cli("list"), "open to other users")
    assert_clear_error(cli("web", "--no-open", "--port", 0), "open to other users")


def test_open_hands_the_browser_a_redirect_file(web, scratch):
    browser = scratch / "browser"
    browser.write_text(f'#!/bin/sh\ncp "${{1#file://}}" {scratch}/seen\n')
    browser.chmod(0o700)
    result = cli("open", env=os.environ | {"BROWSER": str(browser)})
    assert result.returncode == 0
    assert web.token not in result.stdout
    assert web.private_url in (scratch / "seen").read_text()
    httpx.get(web.url)
    assert list(Path.home().glob("*.html")) == []
    assert_clear_error(cli("open", env=os.environ | {"PATH": "", "DISPLAY": ""}), "hostlatch url")


def test_reload_reads_edited_settings_or_says_why_not(web, home):
    settings = home / "hostlatch-settings.yaml"

    def status():
        return httpx.get(web.origin, headers={"host": "box"}).status_code

    settings.write_text("version: 1\nsettings:\n  connection:\n    trustedHosts: [box]\n")
    assert (status(), cli("reload").returncode, status()) == (403, 0, 401)
    settings.write_text("version: 1\nsettings: [")
    assert_clear_error(cli("reload", "web"), "unchanged", settings)
    assert status() == 401


def test_revoke_renews_every_instance_on_the_home_and_no_other(launch, home, scratch):
    web, app = launch(), launch("serve", "fast:app")
    bystander = launch("web", "--home", scratch / "other", "--name", "bystander")
    web.call("credentials/set", ref="KEPT", value="yes")
    (home / "hostlatch-settings.yaml").write_text("broken: [")
    assert bystander.client.get("/").status_code == 200
    assert_clear_error(cli("revoke"), "Choose one")

    with web.socket() as mux, app.client.stream("GET", "/events") as events:
        result = cli("revoke", "web")
        with pytest.raises(ConnectionClosed, match="1008"):
            mux.recv(10)
        assert events.read() == b"data: first\n\n"
    assert "restart" in result.stdout
    assert "token=" not in result.stdout
    for name, server in (("web", web), ("fast", app)):
        assert server.client.get("/").status_code == 401
        assert httpx.get(server.url).status_code == 401
        assert httpx.get(cli("url", name, "--numeric").stdout.strip()).status_code == 303
    assert bystander.client.get("/").status_code == 200
    assert "KEPT" in (home / ".credentials.yaml").read_text()


def test_revoke_works_with_nothing_running(spawn, home, monkeypatch):
    first = spawn(HOSTLATCH, "serve", "flasky:app", "--no-open", "--port", 0)
    cookie = first.cookie
    first.stop()
    assert_clear_error(cli("revoke", "flaksy"), "holds no login")
    assert cli("revoke", "flasky").returncode == 0
    again = spawn(HOSTLATCH, "serve", "flasky:app", "--no-open", "--port", first.port)
    assert httpx.get(again.origin, headers={"cookie": cookie}).status_code == 401
    again.stop()

    home.mkdir()
    (home / ".credentials.yaml").touch(0o600)
    monkeypatch.setenv("DSH_HOME", str(home))
    assert cli("revoke").returncode == 0
    before = secret_in(home)
    assert cli("revoke", "--home", home).returncode == 0
    assert secret_in(home) != before


def test_revoke_does_not_claim_success_for_a_suspended_instance(web, home):
    web.process.send_signal(signal.SIGSTOP)
    try:
        assert_clear_error(cli("revoke", "--home", home), "may still work", web.pid)
    finally:
        web.process.send_signal(signal.SIGCONT)
