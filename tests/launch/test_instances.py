"""`list`, `url`, `cookie`, `stop`, `reload` and `revoke`."""

import json
import re
import shlex
import signal

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.contract import secret_in
from tests.support.processes import APPS, HOSTLATCH, accepts, assert_clear_error, cli

pytestmark = pytest.mark.slow


def listed():
    return json.loads(cli("list", "--json").stdout)


def test_instances_are_listed_by_their_default_names_without_tokens(launch, scratch):
    assert (listed(), cli("list").stdout) == ([], "Nothing is running.\n")
    servers = {"flasky": launch("serve", "flasky:app"), "web": launch()}
    for row, (name, server) in zip(listed(), servers.items(), strict=True):
        command = shlex.join(["hostlatch", *server.process.args[1:]])
        assert list(row.values()) == [name, server.port, server.pid, "ready", str(APPS), command]
    head, *table = [line.split(maxsplit=5) for line in cli("list").stdout.splitlines()]
    assert head == ["NAME", "PORT", "PID", "STATE", "FOLDER", "COMMAND"]
    assert table == [[str(value) for value in row.values()] for row in listed()]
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


def test_a_strange_folder_stays_text_in_the_list(launch, scratch):
    folder = scratch / "two\nlines\x1b[2J é"
    folder.mkdir()
    launch(cwd=folder)
    assert listed()[0]["folder"] == str(folder)
    assert r"two\nlines\x1b[2J é" in cli("list").stdout.splitlines()[1]


def starting_for_ever(launch, folder, waiting):
    (folder / "slow.py").write_text(
        "import asyncio, time\n"
        "async def app(scope, receive, send):\n"
        f"    print('starting', flush=True); {waiting}"
    )
    slow = launch("serve", "slow:app", cwd=folder, wait=False)
    slow.wait_for("starting")
    return slow


def test_a_tool_that_is_starting_holds_its_port_is_listed_and_can_be_stopped(launch, scratch):
    slow = starting_for_ever(launch, scratch, "await asyncio.sleep(600)")
    [row] = listed()
    assert (row["state"], accepts(row["port"])) == ("starting", True)
    for command in ("url", "open", "cookie"):
        assert_clear_error(cli(command), "slow is still starting")
    assert (cli("stop").returncode, slow.wait()) == (0, 0)


def test_stop_returns_once_the_port_is_free_and_ends_no_other(launch):
    web, app = launch(), launch("serve", "fast:app")
    assert_clear_error(cli("stop"), "Choose one")
    with app.client.stream("GET", "/events"):
        assert cli("stop", "fast").stdout == f"Stopped fast (port {app.port}, pid {app.pid}).\n"
        assert not accepts(app.port)
    assert app.wait() == 0
    assert [row["pid"] for row in listed()] == [web.pid]


def test_stop_ends_an_app_that_blocks_its_loop(launch, scratch):
    stuck = starting_for_ever(launch, scratch, "time.sleep(600)")
    assert (cli("stop").returncode, stuck.wait()) == (0, 128 + signal.SIGTERM)


def test_json_is_one_line_and_url_prints_it_again(launch):
    web = launch("web", "--json", wait=False)
    line = web.wait_for(".*\n")[0]
    facts = json.loads(line)
    assert list(facts) == ["name", "port", "pid", "url", "numericUrl"]
    assert (facts["name"], facts["pid"]) == ("web", web.pid)
    assert facts["url"] in cli("url").stdout.splitlines()[0]
    assert facts["numericUrl"].startswith(f"http://127.0.0.1:{facts['port']}/?token=")
    assert httpx.get(facts["numericUrl"]).status_code == 303
    assert cli("url", "--json").stdout == line == web.output
    assert_clear_error(cli("url", "--json", "--numeric"), "not both")


@pytest.mark.parametrize("host", ["localhost", "::1"])
def test_cookie_prints_an_ordinary_login(launch, host):
    web = launch("web", "--host", host)
    [cookie] = cli("cookie").stdout.splitlines()
    assert web.token not in cookie
    assert httpx.get(web.origin, headers={"cookie": cookie}).status_code == 200
    assert httpx.get(web.origin, headers={"authorization": f"Bearer {cookie}"}).status_code == 401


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
    assert f"hostlatch open --port {app.port}" in result.stdout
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


def test_revoke_does_not_guess_the_home_of_a_suspended_instance(web):
    web.process.send_signal(signal.SIGSTOP)
    try:
        assert_clear_error(cli("revoke"), "No answer", web.pid)
    finally:
        web.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("way", ["serve asgi", "gunicorn"])
def test_an_idle_instance_prints_each_new_link_once(start_way, way):
    server = start_way(way, *(["--workers=2"] if way == "gunicorn" else []))
    for _ in range(2):
        assert cli("reload").returncode == (1 if way == "gunicorn" else 0)
        assert cli("revoke").returncode == 0
        links = cli("url").stdout
        server.wait_for(f"signed out.*\n{re.escape(links)}")
        assert httpx.get(links.split()[-1]).status_code == 303
    server.stop()
    assert server.output.count("For scripts") == 3
