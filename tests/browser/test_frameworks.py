"""Real apps in Chromium, each after one line of change."""

import sys

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def served(spawn, module, app="app", **options):
    line = f"hostlatch.serve({module}.{app}, name='mytool', port=0, open_browser=False)"
    return spawn(sys.executable, "-c", f"import hostlatch, {module}; {line}", **options)


def test_fastapi(spawn, page):
    page.goto(served(spawn, "fast").private_url)
    expect(page.locator("h1")).to_have_text("the app")
    event = "new Promise((done) => (new EventSource('/events').onmessage = (e) => done(e.data)))"
    assert page.evaluate(event) == "first"
    echoed = """new Promise((done) => {
        const socket = new WebSocket("/ws");
        socket.onopen = () => socket.send("ping");
        socket.onmessage = (event) => done(event.data);
    })"""
    assert page.evaluate(echoed) == "ping"

    # /docs takes its script from a CDN. This stand-in does what that does first: fetch the schema.
    script = """function SwaggerUIBundle({url}) {
        fetch(url).then((r) => r.json()).then((s) => document.body.append(Object.keys(s.paths)));
    }
    SwaggerUIBundle.presets = {};"""
    page.route("**/swagger-ui-bundle.js", lambda route: route.fulfill(body=script))
    page.goto(f"{page.url}docs")
    expect(page.locator("body")).to_contain_text("/events")


def test_flask_and_its_session_cookie(spawn, page):
    page.goto(served(spawn, "flasky").private_url)
    for count in range(2):
        page.get_by_role("button", name=f"{count} posts").click()
    expect(page.get_by_role("button")).to_have_text("2 posts")


def test_djangos_admin_and_its_csrf_check(spawn, page, scratch):
    server = served(spawn, "djangoy", "application", env={"DATABASE": scratch / "db"})
    page.goto(server.private_url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("for the test")
    page.get_by_role("button", name="Log in").click()
    page.locator("a[href='/auth/group/add/']").click()
    page.get_by_label("Name").fill("editors")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("added successfully")
    assert "CSRF" in server.client.post("/login/", data={"username": "admin"}).text
