"""The login itself, in Chromium and Firefox. Each test's server has a new secret and hostname."""

import socket
from urllib.parse import urlsplit

import pytest

from tests.support.browsers import ChromiumTabs, firefox
from tests.support.cookies import name_for
from tests.support.processes import HOSTLATCH, eventually
from tests.support.servers import mock_site, tcp_relay

HTML = {"Content-Type": "text/html"}


@pytest.fixture(scope="module")
def firefox_tabs(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox") / "profile") as tabs:
        yield tabs


@pytest.fixture(params=["chromium", "firefox"])
def browser(request, firefox_tabs, page):
    return firefox_tabs if request.param == "firefox" else ChromiumTabs(page)


def clean(url):
    return url.partition("?")[0]


def wait_for_page(browser, url, text):
    shown = "[location.href, document.body.innerText]"
    eventually(lambda: (now := browser.run(shown)) and now[0] == url and text in now[1], 30)


def other_site(url):
    def answer(request):
        if request.path == "/302":
            return 302, {"Location": url}, ""
        return (
            200,
            HTML,
            f'<a id=same href="{url}">a</a> <a id=new target=_blank href="{url}">b</a>',
        )

    return mock_site(answer)


@pytest.mark.parametrize("how", ["typed", "clicked", "new tab", "302"])
def test_the_launch_url_signs_in_and_the_address_bar_ends_clean(browser, web, how):
    with other_site(web.private_url) as site:
        browser.visit({"typed": web.private_url, "302": f"{site.origin}/302"}.get(how, site.origin))
        if how in ("clicked", "new tab"):
            browser.click("#same" if how == "clicked" else "#new")
        wait_for_page(browser, clean(web.private_url), "Signed in")
        wait_for_page(browser, clean(web.private_url), "No Sessions yet")
    browser.click("a[href='#settings']")
    wait_for_page(browser, f"{clean(web.private_url)}#settings", "Login lifetime")


def test_the_redirect_file_signs_in(browser, spawn, scratch):
    opener, opened = scratch / "opener", scratch / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    opener.chmod(0o700)
    web = spawn(HOSTLATCH, "web", "--port", 0, env={"BROWSER": opener})
    browser.visit(eventually(lambda: opened.exists() and opened.read_text()))
    wait_for_page(browser, clean(web.private_url), "No Sessions yet")


def test_a_signed_in_user_who_comes_from_another_site_can_continue(browser, web):
    home_page = clean(web.private_url)
    browser.visit(web.private_url)
    wait_for_page(browser, home_page, "No Sessions yet")
    with other_site(home_page) as site:
        browser.visit(site.origin)
        browser.click("#same")
        wait_for_page(browser, home_page, "Open the launch link")
    browser.click("a")
    wait_for_page(browser, home_page, "No Sessions yet")


@pytest.mark.parametrize("link", ["private_url", "url"])
def test_another_port_cannot_frame_or_call_the_app(browser, launch, link):
    tool = launch("serve", "tool:host")
    app = clean(getattr(tool, link))
    browser.visit(getattr(tool, link))
    wait_for_page(browser, app, "No Sessions yet")
    attempts = f"""{{
        const frame = document.createElement("iframe");
        frame.src = "{app}api/files/lines";
        await new Promise((done) => document.body.append(Object.assign(frame, {{onload: done}})));
        const blind = {{mode: "no-cors", credentials: "include"}};
        await fetch("{app}api/files/lines", blind);
        await fetch("{app}api/files/digest", {{...blind, method: "POST"}});
        const socket = new WebSocket("{app.replace("http", "ws")}api/remote.mux");
        return new Promise((done) => (socket.onopen = socket.onerror = (e) => done(e.type)));
    }}"""
    with mock_site(lambda _: (200, HTML, "<body>neighbour")) as site:
        for host in ("127.0.0.1", "localhost"):
            browser.visit(f"http://{host}:{site.port}/")
            wait_for_page(browser, f"http://{host}:{site.port}/", "neighbour")
            assert browser.run(attempts) == "error"
    assert tool.call("tool/state")["ran"] == []
    if link == "private_url":
        ours = name_for(urlsplit(app).netloc)
        assert not any(ours in str(request.headers) for request in site.requests)


def test_another_ports_frame_shows_nothing_of_the_app(page, web):
    page.goto(web.url)
    page.get_by_text("No Sessions yet").wait_for()
    with mock_site(lambda _: (200, HTML, f'<iframe src="{web.origin}/"></iframe>')) as site:
        page.goto(site.origin)
    assert page.frames[1].url.startswith("chrome-error:")


def test_the_ui_works_through_a_relay(browser, web):
    with tcp_relay(web.port) as relay:
        url = web.private_url.replace(f":{web.port}/", f":{relay.port}/")
        web.call("session/create", command="echo $((6 * 7)) apples")
        browser.visit(url)
        wait_for_page(browser, clean(url), "42 apples")
        browser.visit("about:blank")


def test_a_server_on_ipv4_alone_is_reached_while_ipv6_is_held(browser, start_way):
    server = start_way("uvicorn")
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", server.port), family=socket.AF_INET6)
    browser.visit(server.private_url)
    wait_for_page(browser, clean(server.private_url), "the app")
