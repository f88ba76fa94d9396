import os
import sys

import httpx
import pytest

from hostlatch import Host, HostlatchError
from tests.support.contract import raw_request

# Reports every file of the UI that the server opens.
SERVER = """
import sys, hostlatch
def report(event, arguments):
    if event == "open" and "/ui/" in str(arguments[0]):
        print("read", arguments[0], flush=True)
sys.addaudithook(report)
hostlatch.serve(hostlatch.Host("t", static="ui"), port=0, open_browser=False)
"""
LARGE = os.urandom(300_000)


@pytest.fixture
def ui(scratch):
    folder = scratch / "ui"
    (folder / "docs").mkdir(parents=True)
    for name in ("index.html", "docs/index.html", "app.js", "my é.css", ".env", "../outside.txt"):
        (folder / name).write_text(f"content of {name}")
    (folder / "hostlatch-settings.yaml").write_text("content of settings")
    (folder / "large.bin").write_bytes(LARGE)
    for link, target in {
        "out.txt": "../outside.txt",
        "i.txt": "index.html",
        "e.txt": ".env",
    }.items():
        (folder / link).symlink_to(target)
    os.mkfifo(folder / "pipe.txt")
    return folder


@pytest.fixture
def server(spawn, ui):
    return spawn(sys.executable, "-c", SERVER, cwd=ui.parent)


def anonymous(server, target, method="GET"):
    return raw_request(server.port, method, target, [("Host", server.authority)])


def test_the_index_is_not_even_read_before_the_exchange(server):
    spellings = [
        "/",
        "/index.html",
        "/INDEX.HTML",
        "/%69ndex.html",
        "//index.html",
        "/./index.html",
    ]
    spellings += ["/index.html/", "/index.html.", "/docs/../index.html", "/a/deep/link", "/docs/"]
    assert {anonymous(server, target).status for target in spellings} == {401}
    assert anonymous(server, "/app.js").body == b"content of app.js"
    server.wait_for("read .*app.js")
    assert "index.html" not in server.output

    for target in ("/", "/index.html", "/a/deep/link"):
        page = server.client.get(target)
        assert (page.text, page.headers["cache-control"]) == ("content of index.html", "no-store")
    assert server.client.get("/docs/").text == "content of docs/index.html"
    assert anonymous(server, "/").status == 401


def test_assets_are_public_for_reading_only(server):
    assert anonymous(server, "/my%20%C3%A9.css").status == 401  # Only a plain path is public.
    assert server.client.get("/my é.css").headers["content-type"] == "text/css; charset=utf-8"
    assert b"export function stream" in anonymous(server, "/hostlatch.js").body
    assert anonymous(server, "/app.js", "HEAD").status == 200
    assert anonymous(server, "/nope.js").status == 404
    assert anonymous(server, "/app.js", "POST").status == 401
    assert server.client.post("/app.js").status_code == 405


def test_nothing_hidden_or_outside_the_folder_is_served(server):
    targets = ["/../outside.txt", "/%2e%2e/outside.txt", "/..%2foutside.txt", "/out.txt", "/i.txt"]
    targets += ["/.env", "/e.txt", "/hostlatch-settings.yaml", "/pipe.txt", "/app.js%00.txt"]
    for target in [*targets, f"/{'a' * 5000}.js", "/%ff.js"]:
        answer = anonymous(server, target)
        assert (answer.status in (401, 404), b"content" in answer.body) == (True, False), target


def test_validators_ranges_and_edits(server, ui):
    for name, content in (("app.js", b"content of app.js"), ("large.bin", LARGE)):
        url = f"{server.origin}/{name}"
        whole = httpx.get(url)
        assert whole.content == content
        assert httpx.get(url, headers={"if-none-match": whole.headers["etag"]}).status_code == 304
        assert httpx.get(url, headers={"range": "bytes=2-5"}).content == content[2:6]
        assert httpx.get(url, headers={"range": "bytes=" + "0-1," * 99}).content == content
        resuming = {"range": "bytes=2-", "if-range": whole.headers["etag"]}
        rest = httpx.get(url, headers=resuming)
        assert (rest.status_code, rest.content) == (206, content[2:])
        assert rest.headers["etag"] == whole.headers["etag"]
        (ui / name).write_text("edited")
        assert httpx.get(url, headers=resuming).text == "edited"
        assert httpx.get(url, headers={"if-none-match": whole.headers["etag"]}).text == "edited"
        (ui / name).unlink()
        assert httpx.get(url).status_code == 404


def test_the_built_in_ui_has_a_strict_policy(web):
    policy = web.client.get("/").headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'"} <= set(policy.split("; "))


def test_a_folder_without_an_index_is_explained(scratch):
    with pytest.raises(HostlatchError, match=r"no index\.html"):
        Host("t", static=scratch).load()
