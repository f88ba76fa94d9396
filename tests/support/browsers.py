"""Real Chromium and Firefox, which can reach nothing but loopback, and WebKit."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest
from marionette_driver.errors import MarionetteException
from marionette_driver.marionette import Marionette
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.processes import Running, accepts, eventually, free_port

expect.set_options(timeout=20_000)

_RESOLVER = "MAP demo.test 127.0.0.1, MAP * ~NOTFOUND, " + ", ".join(
    f"EXCLUDE {host}" for host in ("localhost", "*.localhost", "127.0.0.1")
)
# As in a browser that does not know `*.localhost`.
NUMERIC_ONLY = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_ENTER_KEY = "\ue007"
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def launched_chromium(resolver=_RESOLVER):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--host-resolver-rules={resolver}"]
        )
        yield browser
        browser.close()


# For a module, not the session: Playwright keeps an event loop running on this thread.
@pytest.fixture(scope="module")
def chromium():
    with launched_chromium() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        yield context.new_page()


class ChromiumTabs:
    """The few things that tests do in every browser. They act on the newest tab."""

    def __init__(self, page):
        self._context = page.context

    def visit(self, url):
        self._context.pages[-1].goto(url, wait_until="commit")

    def click(self, selector):
        self._context.pages[-1].click(selector)

    def enter(self, selector, text):
        self._context.pages[-1].fill(selector, text)
        self._context.pages[-1].press(selector, "Enter")

    def run(self, expression):
        with suppress(Error):  # The page is navigating.
            return self._context.pages[-1].evaluate(f"async () => {expression}")


class FirefoxTabs:
    def __init__(self, client):
        self._client = client

    def visit(self, url):
        self._client.navigate(url)

    def click(self, selector):
        self._client.find_element("css selector", selector).click()

    def enter(self, selector, text):
        field = self._client.find_element("css selector", selector)
        field.clear()
        field.send_keys(text + _ENTER_KEY)

    def run(self, expression):
        with suppress(MarionetteException):  # The page is navigating.
            self._client.switch_to_window(self._client.window_handles[-1])
            return self._client.execute_script(f"return (async () => {expression})()", sandbox=None)


@contextmanager
def firefox(profile):
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in _FIREFOX_PREFERENCES.items())
    )
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port_file = profile / "MarionetteActivePort"
            port = eventually(lambda: port_file.exists() and port_file.read_text(), 90)
            client = Marionette("127.0.0.1", int(port))
            client.start_session()
            yield FirefoxTabs(client)
            client.delete_session()
        finally:
            process.terminate()


class WebKitTabs:
    """WebDriver's protocol is small enough to speak directly."""

    def __init__(self, session):
        self._session = session

    def visit(self, url):
        self._ask("url", url=url)

    def click(self, selector):
        self._ask(f"{self._element(selector)}/click")

    def enter(self, selector, text):
        self._ask(f"{self._element(selector)}/clear")
        self._ask(f"{self._element(selector)}/value", text=text + _ENTER_KEY)

    def run(self, expression):
        with suppress(httpx.HTTPStatusError):  # The page is navigating.
            return self._ask("execute/sync", script=f"return (async () => {expression})()", args=[])

    def _element(self, selector):
        [reference] = self._ask("element", using="css selector", value=selector).values()
        return f"element/{reference}"

    def _ask(self, command, **arguments):
        return self._session.post(command, json=arguments).raise_for_status().json()["value"]


@contextmanager
def webkit(home):
    port = free_port()
    command = ["xvfb-run", "--auto-servernum", "WebKitWebDriver", f"--port={port}"]
    with Running(command, env={"HOME": home}, process_group=0) as driver:
        try:
            eventually(lambda: accepts(port), 60)
            sessions = f"http://127.0.0.1:{port}/session"
            reply = httpx.post(sessions, json={"capabilities": {}}, timeout=90).raise_for_status()
            address = f"{sessions}/{reply.json()['value']['sessionId']}"
            with httpx.Client(base_url=address, timeout=60) as session:
                yield WebKitTabs(session)
            httpx.delete(address, timeout=30)
        finally:
            os.killpg(driver.pid, signal.SIGTERM)


def clean(url):
    return url.partition("?")[0]


def wait_for_page(tabs, url, text):
    """A page may add a fragment of its own to a `url` that has none."""

    def is_shown():
        shown[:] = tabs.run("[location.href, document.body.innerText]") or shown
        return url in (shown[0], shown[0].partition("#")[0]) and text in shown[1]

    shown = ["", ""]
    try:
        eventually(is_shown, 30)
    except AssertionError:
        pytest.fail(f"expected {text!r} at {url}, but the browser shows {shown}")
