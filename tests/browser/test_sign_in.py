"""The login itself, in Chromium and Firefox. Each test's server has a new secret and hostname."""

import socket
from urllib.parse import urlsplit

import pytest

from tests.support.browsers import clean, wait_for_page
from tests.support.cookies import name_for
from tests.support.processes import HOSTLATCH
from tests.support.servers import HTML, mock_site, other_site, tcp_relay

pytestmark = pytest.mark.slow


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


def test_the_hand_off_page_signs_in_on_the_private_hostname(browser, spawn, opened):
    web = spawn(HOSTLATCH, "web", "--port", 0)
    browser.visit(opened())
    wait_for_page(browser, clean(web.private_url), "No Sessions yet")
    assert len(web.output.splitlines()) == 2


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


def test_another_ports_frame_shows_why_it_is_refused(page, web):
    page.goto(web.url)
    page.get_by_text("No Sessions yet").wait_for()
    with mock_site(lambda _: (200, HTML, f'<iframe src="{web.origin}/"></iframe>')) as site:
        page.goto(site.origin)
    assert "show it in a frame" in page.frames[1].inner_text("body")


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
