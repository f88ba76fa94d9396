"""The packed output, under a sub-path of a static server that knows few media types."""

import hashlib
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler
from typing import ClassVar

import pytest
from playwright.sync_api import expect

from hostlatch.preview.runtime import OFFICIAL_URL
from tests.support.gates import SECRET_TEXT, KnownGate
from tests.support.processes import APPS, ROOT, cli, eventually, plateau
from tests.support.servers import serving

pytestmark = pytest.mark.slow

PYODIDE = ROOT / "build" / "pyodide"


class PlainServer(SimpleHTTPRequestHandler):
    extensions_map: ClassVar = dict.fromkeys([".mjs", ".wasm"], "application/octet-stream")

    def end_headers(self):
        self.server.requests.append(self.path)
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, target, cwd in [
        ("some/path", "previewed:host", APPS),
        ("notes", "notes:host", ROOT / "examples" / "notes"),
    ]:
        built = cli("preview", folder / name, target, "--pyodide", PYODIDE, cwd=cwd)
        assert built.returncode == 0, built.stderr
    with serving(partial(PlainServer, directory=folder)) as server:
        server.folder = folder
        yield server


def open_preview(page, url):
    page.goto(url)
    expect(page.locator("#hostlatch-progress")).to_contain_text("Python")
    expect(page.locator("#status")).to_have_text("Preview", timeout=90_000)

    def run(body, argument=None):
        imported = "const { call, stream } = await import('./hostlatch.js');"
        return page.evaluate(f"async (argument) => {{ {imported} {body} }}", argument)

    return run


def attempt(run, path, **options):
    """Return the status, and the refusal after which the tunnel retried."""
    body = """const response = await fetch(...argument); await response.text();
        return [response.status, response.headers.get('hostlatch-retried-after')];"""
    return tuple(run(body, [path, options]))


def test_the_ui_and_every_carrier_work_with_no_network(page, site):
    run = open_preview(page, f"{site.origin}/some/path/")
    sockets = []
    page.on("websocket", sockets.append)
    page.get_by_label("greeting").fill("from the page")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert run("return call('tool/greet')") == "from the page"
    expect(page.locator("nav a")).to_have_text(["Settings", "Credentials"])
    expect(page.get_by_role("note")).to_contain_text("A reload discards your changes")
    assert run("return Array.fromAsync(stream('test/plain'))") == [1, 2]

    assert run("return Array.fromAsync(stream('tool/count', { to: 100 }))") == list(range(100))
    assert run("return (await fetch('api/files/lines')).text()") == "0\n1\n2\n"
    upload = "fetch('/api/files/digest', { method: 'PUT', body: new Uint8Array([0, 255]) })"
    assert run(f"return (await {upload}).text()") == hashlib.sha256(b"\0\xff").hexdigest()
    message = '{"type": "client-request", "rpcId": "1", "method": "a", "payload": 1}'
    posted = {"method": "POST", "body": message, "headers": {"content-type": "application/json"}}
    assert attempt(run, "jobs/a", **posted)[0] == 200

    run("for await (const item of stream('tool/count', { to: 1e12 })) break;")
    eventually(lambda: run("return call('tool/state')")["open"] == 0)
    before = run("return call('tool/state')")["yielded"]
    run("window.reader = (await fetch('api/files/lines?to=1000000')).body.getReader()")
    assert plateau(lambda: run("return call('tool/state')")["yielded"] - before) < 100
    run("await reader.cancel()")
    eventually(lambda: run("return call('tool/state')")["open"] == 0)

    assert sockets == []
    assert [path for path in site.requests if "/api/" in path or "/jobs/" in path] == []


def test_only_the_gates_own_refusals_are_retried(page, site):
    run = open_preview(page, f"{site.origin}/some/path/")
    assert run("return call('test/adopt', { secret: argument })", SECRET_TEXT) == "emscripten"
    gate, authority = KnownGate(), f"127.0.0.1:{site.port}"
    minted_there = run("return call('test/exchange', { authority: argument })", authority)
    gate.now = page.evaluate("Date.now()")
    assert gate.status(host=authority, cookie=minted_there) == "in"
    exchanged = gate.ask(f"/?token={gate.token}", host=authority)
    signed_in = {"cookie": dict(exchanged.headers)[b"set-cookie"].decode().partition(";")[0]}

    assert attempt(run, "api/files/lines") == (200, "401")
    assert attempt(run, "api/files/lines", headers={"host": "evil.test"}) == (200, "403")
    assert attempt(run, "api/files/lines", headers=signed_in) == (200, None)
    assert attempt(run, "api/nope", headers=signed_in) == (404, None)
    assert attempt(run, "api/files/lines?bug", headers=signed_in) == (500, None)
    for headers, retried in ((signed_in, None), ({}, "401")):
        before = run("return call('tool/state')")["ran"]
        assert attempt(run, "api/files/lines?deny", headers=headers) == (403, retried)
        assert run("return call('tool/state')")["ran"] == [*before, "lines"]


def test_a_published_site_works_although_its_host_is_not_trusted(page, site):
    run = open_preview(page, f"http://demo.test:{site.port}/some/path/")
    assert attempt(run, "api/files/lines") == (200, "403")
    assert run("return Array.fromAsync(stream('tool/count', { to: 2 }))") == [0, 1]


def test_another_window_cannot_reach_the_tunnel(page, site):
    page.goto(f"http://demo.test:{site.port}/")
    with page.expect_popup() as opened:
        page.evaluate("(url) => void (window.preview = open(url))", f"{site.origin}/some/path/")
    expect(opened.value.locator("#status")).to_have_text("Preview", timeout=90_000)
    heard = page.evaluate("""async () => {
        const { port1, port2 } = new MessageChannel();
        const request = { method: "GET", path: "/api/files/lines", query: "", headers: [] };
        preview.postMessage(request, "*", [port2]);
        port1.postMessage({ type: "http.request" });
        return new Promise((done) => {
            port1.onmessage = () => done(true);
            setTimeout(done, 1000);
        });
    }""")
    state = "import('./hostlatch.js').then(({ call }) => call('tool/state'))"
    assert (heard, opened.value.evaluate(state)["ran"]) == (None, [])


def test_the_example_with_its_own_page(page, site):
    page.goto(f"{site.origin}/notes/")
    page.get_by_label("Note").fill("typed while Python loads")
    page.keyboard.press("Enter")
    expect(page.locator("li")).to_have_text(["typed while Python loads"], timeout=90_000)


def test_the_default_build_asks_for_the_pinned_official_distribution(page, site):
    assert cli("preview", site.folder / "default").returncode == 0

    def from_local_copy(route):
        name = route.request.url.removeprefix(OFFICIAL_URL)
        route.fulfill(path=PYODIDE / name, headers={"access-control-allow-origin": "*"})

    page.context.route(f"{OFFICIAL_URL}*", from_local_copy)
    run = open_preview(page, f"{site.origin}/default/")
    assert run("return call('credentials/list')") == {"refs": []}


@pytest.mark.parametrize(
    "missing",
    [
        "worker.js",
        "code.zip",
        "pyodide/pyodide.js",
        "pyodide/pyodide.asm.wasm",
        "pyodide/python_stdlib.zip",
    ],
)
def test_a_preview_that_cannot_start_says_so(page, site, missing):
    broken = site.folder / missing.replace("/", "-").replace(".", "-")
    shutil.copytree(site.folder / "notes", broken)
    (broken / "hostlatch-preview" / missing).unlink()
    page.goto(f"{site.origin}/{broken.name}/")
    expect(page.get_by_role("alert")).to_contain_text("The preview cannot start")
