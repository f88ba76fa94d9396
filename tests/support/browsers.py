"""Real Chromium and Firefox, which can reach nothing but loopback."""

import json
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest
from marionette_driver.errors import MarionetteException
from marionette_driver.marionette import Marionette
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.processes import eventually

expect.set_options(timeout=20_000)

_RESOLVER = "MAP demo.test 127.0.0.1, MAP * ~NOTFOUND, " + ", ".join(
    f"EXCLUDE {host}" for host in ("localhost", "*.localhost", "127.0.0.1")
)
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def launched_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--host-resolver-rules={_RESOLVER}"]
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
    """The few things that tests do in both browsers. They act on the newest tab."""

    def __init__(self, page):
        self._context = page.context

    def visit(self, url):
        self._context.pages[-1].goto(url, wait_until="commit")

    def click(self, selector):
        self._context.pages[-1].click(selector)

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
