"""Opens a launch URL without putting it where other users can read it."""

import atexit
import html
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

# Long enough for a snap-packaged browser's first start.
REDIRECT_SECONDS = 30.0
# A browser that has not failed by then is taken to be starting.
_OPENER_SECONDS = 3.0
_PREFIX, _SUFFIX = "hostlatch-open-", ".html"
_REDIRECT = """<!doctype html>
<meta charset="utf-8"><meta name="referrer" content="no-referrer"><title>Signing in</title>
<meta http-equiv="refresh" content="0;url={url}">
<a href="{url}">Continue</a>
"""
_OPENER = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"


def is_remote_shell() -> bool:
    return any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"))


def argv_is_exposed() -> bool:
    """On macOS, webbrowser pipes the URL to osascript. Everywhere else it goes into argv."""
    return sys.platform != "darwin" or "BROWSER" in os.environ


def start_browser(url: str) -> bool:
    """Return whether a browser was found."""
    # Its own process, with no terminal: a text-only browser would take ours over.
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPENER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if name != "TERM"},
        start_new_session=True,
    )
    waiter = threading.Thread(target=opener.communicate, args=[url.encode()], daemon=True)
    waiter.start()
    waiter.join(_OPENER_SECONDS)
    return not opener.returncode


class RedirectFile:
    """An owner-only page that leads to `url`. It goes at `remove`, a time-out or exit."""

    def __init__(self, url: str) -> None:
        # Snap-confined browsers can read neither hidden folders nor the shared temp folder.
        folder = Path.home()
        _remove_leftovers(folder)
        descriptor, name = tempfile.mkstemp(_SUFFIX, _PREFIX, folder)
        self.path = Path(name)
        self._owner = os.getpid()
        atexit.register(self.remove)
        timer = threading.Timer(REDIRECT_SECONDS, self.remove)
        timer.daemon = True
        timer.start()
        with open(descriptor, "w") as file:
            file.write(_REDIRECT.format(url=html.escape(url)))

    def remove(self) -> None:
        atexit.unregister(self.remove)
        if os.getpid() == self._owner:  # Not when a forked worker exits.
            with suppress(OSError):
                self.path.unlink()


def _remove_leftovers(folder: Path) -> None:
    """Remove what killed processes left."""
    for leftover in folder.glob(f"{_PREFIX}{'?' * 8}{_SUFFIX}"):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > REDIRECT_SECONDS:
                leftover.unlink()
