"""Users land where they meant to go, in Chromium and Firefox."""

import sys
from urllib.parse import urljoin

import pytest

import hostlatch
from tests.apps.addresses import app
from tests.support.browsers import clean, wait_for_page
from tests.support.processes import HOSTLATCH, cli, free_port
from tests.support.servers import other_site

pytestmark = pytest.mark.slow

SIGN_IN = "Open the launch link"
REPORT = "/report/42?tab=x&y=%2F#top"


@pytest.fixture
def start(cleanup):
    def start(**options):
        return cleanup.enter_context(hostlatch.start(app, **{"name": "tool", "port": 0} | options))

    return start


def signed_in(browser, tool):
    browser.visit(tool.url)
    wait_for_page(browser, clean(tool.url), "The app saw / []")
    return tool


@pytest.mark.parametrize("way", ["serve", "run", "announce"])
def test_the_opened_browser_lands_on_the_path(browser, spawn, opened, way):
    flags, port = ["--port", 0, "--path", REPORT], free_port()
    own_server = (
        "import addresses, hostlatch, uvicorn\n"
        "gate = hostlatch.Gate('own')\n"
        f"hostlatch.announce(gate, {port}, path={REPORT!r})\n"
        f"uvicorn.run(hostlatch.asgi.protect(addresses.app, gate), port={port})"
    )
    uvicorn = [sys.executable, "-m", "uvicorn", "addresses:app", "--port", port]
    commands = {
        "serve": [HOSTLATCH, "serve", "addresses:app", *flags],
        "run": [HOSTLATCH, "run", *flags, "--", *uvicorn],
        "announce": [sys.executable, "-c", own_server],
    }
    tool = spawn(*commands[way])
    browser.visit(opened())
    wait_for_page(browser, urljoin(tool.private_url, REPORT), "saw /report/42 [tab=x&y=%2F]")
    browser.visit("about:blank")


@pytest.mark.parametrize(
    ("path", "address"),
    [
        ("/résumé 1", "/r%C3%A9sum%C3%A9%201"),
        ("/.//other.test/", "//other.test/"),
        ("/%2Fother.test", "/%2Fother.test"),
        ("/@other.test", "/@other.test"),
        ('/"><script>;url=//other.test', "/%22%3E%3Cscript%3E;url=//other.test"),
        ("/?token=abc", "/?token=abc"),
    ],
)
def test_an_odd_path_stays_on_the_tools_origin(browser, start, path, address):
    tool = start(path=path)
    browser.visit(tool.url)
    wait_for_page(browser, clean(tool.url)[:-1] + address, "The app saw")


@pytest.mark.parametrize(
    ("link", "address"),
    [("#redirect", "/callback?code=1&state=2"), ("#same", REPORT), ("#new", "/a")],
)
def test_a_deep_link_from_another_site_continues_to_the_same_address(browser, start, link, address):
    target = urljoin(signed_in(browser, start()).url, address)
    with other_site(target) as site:
        browser.visit(site.origin)
        browser.click(link)
        wait_for_page(browser, target, SIGN_IN)
    browser.click("#continue")
    path, _, query = address.partition("#")[0].partition("?")
    wait_for_page(browser, target, f"The app saw {path} [{query}]")


@pytest.mark.parametrize("pasted", ["Open tool: {url}", "{numeric_url}", "  {token} "])
def test_the_sign_in_page_takes_a_paste_and_shows_what_was_asked_for(browser, start, pasted):
    tool = start(path="/elsewhere")
    target, token = urljoin(tool.url, REPORT), tool.url.partition("=")[2]
    browser.visit(target)
    wait_for_page(browser, target, SIGN_IN)
    browser.enter("input", pasted.format(url=tool.url, numeric_url=tool.numeric_url, token=token))
    wait_for_page(browser, target, "The app saw /report/42 [tab=x&y=%2F]")


def test_an_old_link_is_explained_and_the_new_one_can_be_pasted_there(browser, start):
    old = start()
    old_url = old.url
    old.close()
    tool = start(port=old.port)
    browser.visit(old_url)
    wait_for_page(browser, old_url, "stops working when the tool restarts")
    browser.enter("input", old_url)
    wait_for_page(browser, old_url, "That link is old")
    browser.enter("input", tool.url[:-5])
    wait_for_page(browser, old_url, "not a whole launch link")
    browser.enter("input", tool.url)
    wait_for_page(browser, clean(tool.url), "The app saw / []")


def test_after_revoke_the_old_tab_says_so_and_the_new_link_works(browser, start):
    tool = signed_in(browser, start())
    old_address = clean(tool.url)
    assert cli("revoke", "tool").returncode == 0
    browser.visit(f"{old_address}again")
    wait_for_page(browser, f"{old_address}again", "new address")
    assert clean(tool.url) != old_address
    signed_in(browser, tool)


def test_the_authors_title_and_advice_stay_text(browser, launch):
    title, advice = "<i>Notes</i> & co", "Run `notes --link`. <script>document.write(1)</script>"
    tool = launch("serve", "addresses:app", "--title", title, "--advice", advice)
    browser.visit(clean(tool.private_url))
    wait_for_page(browser, clean(tool.private_url), advice)
    assert browser.run("document.title") == f"Sign in to {title}"


def test_the_apps_own_token_parameter_reaches_it(browser, start):
    target = urljoin(signed_in(browser, start()).url, "/?token=abc&room=1")
    browser.visit(target)
    wait_for_page(browser, target, "The app saw / [token=abc&room=1]")


def test_two_tools_stay_signed_in_side_by_side_and_across_a_restart(browser, start):
    tools = {name: signed_in(browser, start(name=name)) for name in ("one", "two")}
    bookmarks = [f"{clean(tool.url)}bookmark" for tool in tools.values()]
    for name, tool in tools.items():
        tool.close()
        start(name=name, port=tool.port)
    for bookmark in bookmarks:
        browser.visit(bookmark)
        wait_for_page(browser, bookmark, "The app saw /bookmark")
