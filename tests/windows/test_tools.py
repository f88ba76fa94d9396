"""The commands and the library, end to end. `make test-windows` runs this folder."""

import json
import os
import socket
import struct
import subprocess
import sys
import threading

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

import hostlatch
from tests.support.privacy import is_private, open_to_everyone
from tests.support.processes import (
    HOSTLATCH,
    ROOT,
    accepts,
    assert_clear_error,
    cli,
    envelope,
    eventually,
    free_port,
    open_descriptors,
)

DESCRIBE = envelope("settings/describe", {"args": {}})


def describe(server, **headers):
    return httpx.post(f"{server.origin}/api/settings/describe", json=DESCRIBE, headers=headers)


def test_a_restart_changes_the_token_and_keeps_the_login(spawn, home):
    def start(port):
        return spawn(HOSTLATCH, "web", "--no-open", "--port", port, env={"DSH_HOME": home})

    first = start(0)
    assert describe(first, host="localhost").status_code == 401
    assert describe(first, cookie=first.cookie).json()["result"]["ok"]
    assert first.stop() == 0

    second = start(first.port)
    assert httpx.get(first.url).status_code == 401
    assert describe(second, cookie=first.cookie).json()["result"]["ok"]
    second.stop()

    (home / ".credentials.yaml").unlink()
    assert describe(start(first.port), cookie=first.cookie).status_code == 401


def test_the_host_keeps_settings_and_credentials_in_private_files(web, home):
    web.call("credentials/set", ref="KEY", value="é")
    web.call("settings/update", ns="connection", patch={"trustedHosts": ["box"]})
    assert web.call("credentials/describe", refs=["KEY"])["KEY"]["configured"]
    assert describe(web, host="box").status_code == 401
    assert [path for path in (home, *home.iterdir()) if not is_private(path)] == []
    for path, kind in [("/", "text/html"), ("/hostlatch.js", "text/javascript")]:
        assert web.client.get(path).headers["content-type"].startswith(kind)


def test_a_static_path_cannot_leave_its_folder_or_name_the_index(web):
    index = web.client.get("/").text
    outside = ["/..%5cconnection.py", "/ui%5c..%5c..%5cconnection.py", "/C:/windows/win.ini"]
    spellings = ["/INDEX.HTML", "/index.html.", "/index.html%20", "/index.html::$DATA", "/nul"]
    for path in outside + spellings:
        reply = httpx.get(web.origin + path)
        assert reply.status_code in (401, 404), path
        assert reply.text != index


def test_the_commands_reach_a_running_tool(web, scratch):
    (row,) = json.loads(cli("list", "--json").stdout)
    assert (row["name"], row["port"]) == ("web", web.port)
    assert cli("url", "--numeric").stdout.strip() == web.url
    assert describe(web, cookie=cli("cookie").stdout.strip()).status_code == 200
    assert cli("reload").returncode == 0

    browser, seen = scratch / "browser.bat", scratch / "seen"
    browser.write_text(f"@echo %1> {seen}\n")
    assert cli("open", env=os.environ | {"BROWSER": str(browser)}).returncode == 0
    eventually(lambda: seen.exists() and seen.read_text().startswith("file:"))
    (page,) = scratch.glob(f"user/**/{seen.read_text().strip().rpartition('/')[2]}")
    assert is_private(page)
    assert web.token in page.read_text()

    assert cli("stop").returncode == 0
    assert web.wait() == 0
    assert not page.exists()
    assert cli("list").stdout == "Nothing is running.\n"


def test_revoke_ends_the_login_the_link_and_open_streams(web):
    with web.socket() as stream:
        assert cli("revoke").returncode == 0
        assert describe(web, cookie=web.cookie).status_code == 401
        assert httpx.get(web.url).status_code == 401
        with pytest.raises(ConnectionClosed, match="1008"):
            stream.recv(10)
    assert describe(web, cookie=cli("cookie").stdout.strip()).status_code == 200


def test_revoke_and_stop_reach_a_server_of_ones_own(start_way):
    server = start_way("uvicorn")
    assert server.client.get("/").status_code == 200
    assert cli("revoke").returncode == 0
    assert server.client.get("/").status_code == 401
    assert cli("stop").returncode == 0
    server.wait()
    assert "app stopped" in server.output


def test_ctrl_c_is_clean_with_a_stream_open(web, scratch):
    with web.socket():
        assert web.stop() == 0
    assert len(web.output.splitlines()) == 2
    assert list((scratch / "run").iterdir()) == []


def test_a_port_that_is_taken_is_explained(web, home):
    assert_clear_error(cli("web", "--no-open", "--home", home, "--port", web.port), "in use")


def test_clients_that_reset_neither_close_the_port_nor_fill_the_log(web):
    for _ in range(200):
        with socket.create_connection(("127.0.0.1", web.port)) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH", 1, 0))
    assert web.call("settings/describe")["namespaces"]
    web.stop()
    assert len(web.output.splitlines()) == 2


def test_a_log_file_is_closed_to_others_before_a_link_goes_into_it(web, scratch):
    log = scratch / "job.log"
    log.touch()
    open_to_everyone(log)
    subprocess.run(f"{HOSTLATCH} url > {log}", shell=True, stdin=subprocess.DEVNULL, check=True)
    assert web.token in log.read_text()
    assert is_private(log)


def test_start_serves_in_a_thread_and_close_leaves_nothing(home):
    def app(environ, start_response):
        start_response("200 OK", [])
        return [b"the app"]

    def use():
        with hostlatch.start(app, home=home, port=0, open_browser=False) as running:
            assert client.get(running.numeric_url, follow_redirects=True).text == "the app"
        assert not accepts(running.port)

    with httpx.Client(headers={"connection": "close"}) as client:
        use()
        threads, descriptors = set(threading.enumerate()), open_descriptors()
        for _ in range(10):
            use()
    assert set(threading.enumerate()) <= threads
    assert open_descriptors() <= descriptors


def test_the_usual_folders_are_private_and_under_the_users_own(spawn, scratch, monkeypatch):
    monkeypatch.delenv("HOSTLATCH_RUNTIME_DIR")
    spawn(HOSTLATCH, "web", "--no-open", "--port", free_port())
    folder = scratch / "user" / "hostlatch"
    assert is_private(folder / "web" / ".credentials.yaml")
    assert is_private(folder / ".running")
    assert "web" in cli("list").stdout


def test_the_preview_is_built(scratch):
    result = cli("preview", scratch / "site", "--pyodide", ROOT / "build" / "pyodide")
    assert result.returncode == 0, result.stderr
    assert (scratch / "site" / "index.html").exists()
    assert cli("preview", scratch / "site").returncode == 0


def test_run_and_sessions_say_what_they_need(web):
    assert_clear_error(cli("run", "--", sys.executable), "Linux or macOS")
    assert "Linux or macOS" in web.error("session/create", command="dir")["message"]
