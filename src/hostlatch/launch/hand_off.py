"""A page that leads the browser to the launch URL, so that the token is in no command line."""

import html
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.launch.links import Links
from hostlatch.system.files import create_private

# Long enough for a snap-packaged browser's first start on a slow disk.
LIFETIME_SECONDS = 120.0
_NAME = "hostlatch-open-{}.html"
# Any answer, even a refusal, shows that a name resolves. The numeric link shares its cookie with
# other ports, so it is taken only if it answers and the private one does not.
_PAGE = """<!doctype html>
<meta charset="utf-8"><meta name="referrer" content="no-referrer"><title>Signing in</title>
<meta name="color-scheme" content="light dark">
<noscript><meta http-equiv="refresh" content="0;url={private}"></noscript>
<p>Signing in to {name}. If nothing happens, <a href="{private}">continue</a>,
or use <a href="{numeric}">the numeric address</a>.</p>
<script>
const [named, numeric] = document.links;
const answers = (link) => fetch(link.origin, {{method: "HEAD", mode: "no-cors"}})
  .then(() => true, () => false);
const patience = () => new Promise((giveUp) => setTimeout(giveUp, 5000, false));
(async () => {{
  const tried = answers(named);
  const fallback = answers(numeric);
  const resolves = await Promise.race([tried, fallback.then(patience)]);
  location.replace(resolves || !(await fallback) ? named.href : numeric.href);
}})();
</script>
"""


class HandOff:
    """An owner-only file. It goes at `remove`, or after two minutes."""

    def __init__(self, links: Links) -> None:
        # Snap-confined browsers can read neither hidden folders nor the shared temp folder.
        folder = Path.home()
        _remove_leftovers(folder)
        self.path = folder / _NAME.format(secrets.token_hex(4))
        page = _PAGE.format_map({key: html.escape(text) for key, text in vars(links).items()})
        try:
            with create_private(self.path) as file:
                file.write(page.encode())
        except OSError as error:
            self._unlink()
            raise HostlatchError(
                f"Cannot open a browser without writing a page to {folder} ({error.strerror}). "
                "Open the link yourself."
            ) from None
        self._timer = threading.Timer(LIFETIME_SECONDS, self._unlink)
        self._timer.daemon = True
        self._timer.start()

    def remove(self) -> None:
        self._timer.cancel()
        self._timer.join()
        self._unlink()

    def _unlink(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def _remove_leftovers(folder: Path) -> None:
    """Remove what killed processes left."""
    for leftover in folder.glob(_NAME.format("?" * 8)):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > LIFETIME_SECONDS:
                leftover.unlink()
