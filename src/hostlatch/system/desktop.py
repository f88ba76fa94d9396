"""The user's browser, on every kind of desktop."""

import os
import shutil
import subprocess
import sys
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

# A browser that has not failed by then is taken to be starting.
_OPENER_SECONDS = 3.0
_TEXT_ONLY = {"www-browser", "elinks", "links", "lynx", "w3m"}
_WINDOWS_OPENER = ["rundll32.exe", "url.dll,FileProtocolHandler"]


def open_page(page: Path | str) -> bool:
    """Show a file or a URL in the user's browser. Return whether one took it.

    Other users can read the URL, in the browser's command line.
    """
    return any(_opens(browser, page) for browser in _browsers())


def _browsers() -> Iterator[webbrowser.BaseBrowser]:
    if _is_wsl() and not os.environ.get("BROWSER") and shutil.which(_WINDOWS_OPENER[0]):
        yield webbrowser.GenericBrowser([*_WINDOWS_OPENER, "%s"])
    try:
        webbrowser.get()
    except webbrowser.Error:
        return
    # The module has no public list of the browsers that it found.
    yield from map(webbrowser.get, vars(webbrowser)["_tryorder"])


def _opens(browser: webbrowser.BaseBrowser, page: Path | str) -> bool:
    url = page.as_uri() if isinstance(page, Path) else page
    if not isinstance(browser, webbrowser.GenericBrowser | webbrowser.UnixBrowser):
        return browser.open(url)  # The system's own, on Windows and macOS.
    if browser.basename in _TEXT_ONLY:
        return False
    # The module's own `open` shares our terminal, and does not wait to see whether it failed.
    try:
        if isinstance(page, Path) and _is_wsl() and browser.name.lower().endswith(".exe"):
            url = _windows_url(page)
        return _starts([browser.name, *(word.replace("%s", url) for word in browser.args)])
    except (OSError, subprocess.CalledProcessError):
        return False


def _starts(command: list[str]) -> bool:
    opener = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=_users_environment(),
        start_new_session=True,
    )
    waiter = threading.Thread(target=opener.wait, name="hostlatch-browser", daemon=True)
    waiter.start()
    waiter.join(_OPENER_SECONDS)
    return not opener.returncode


def _users_environment() -> dict[str, str]:
    environment = dict(os.environ)
    if hasattr(sys, "_MEIPASS"):  # PyInstaller puts its own libraries first, which breaks browsers.
        environment.pop("LD_LIBRARY_PATH", None)
        if "LD_LIBRARY_PATH_ORIG" in environment:
            environment["LD_LIBRARY_PATH"] = environment["LD_LIBRARY_PATH_ORIG"]
    return environment


def _is_wsl() -> bool:
    return "WSL_DISTRO_NAME" in os.environ


def _windows_url(page: Path) -> str:
    path = subprocess.check_output(["wslpath", "-w", page], text=True, stderr=subprocess.DEVNULL)
    return PureWindowsPath(path.rstrip("\r\n")).as_uri()
