"""The preview's size, and how long a new visitor waits for its first reply."""

import time
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from bench.report import figure, print_head, print_row
from tests.support.browsers import launched_chromium
from tests.support.processes import ROOT, cli
from tests.support.servers import serving

VISITS = 5
_FIRST_CALL = "async () => (await import('./hostlatch.js')).call('settings/describe')"


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _seconds_to_reply(browser: Browser, url: str) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(url)
        assert page.evaluate(_FIRST_CALL)
        return time.perf_counter() - start


def main(scratch: Path) -> None:
    print_head("Measure", "Result")
    for name, flags in [("without", []), ("with", ["--pyodide", ROOT / "build" / "pyodide"])]:
        cli("preview", scratch / name, *flags, check=True)
        size = sum(file.stat().st_size for file in (scratch / name).rglob("*") if file.is_file())
        print_row(f"Size, {name} a copy of Pyodide", figure(size / 1e6, " MB"))
    with serving(partial(_Files, directory=scratch)) as site, launched_chromium() as browser:
        waits = [_seconds_to_reply(browser, f"{site.origin}/with/") for _ in range(VISITS)]
    print_row("First reply in Chromium, empty cache, over loopback", figure(median(waits), " s"))
