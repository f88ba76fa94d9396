"""What happens once the port answers: print the links, and open one."""

import sys
import threading
from contextlib import suppress

from hostlatch.activation import Gate
from hostlatch.launch import browser
from hostlatch.launch.links import Links


class Announcer:
    def __init__(self, gate: Gate, address: str, port: int) -> None:
        self._gate = gate
        self._address = address
        self._port = port
        self._redirects: list[browser.RedirectFile] = []

    def links(self) -> Links:
        return Links.of(self._gate, self._address, self._port)

    def announce(self, *, open_browser: bool) -> None:
        sys.stdout.write(self.links().announcement())
        sys.stdout.flush()
        if open_browser and not browser.is_remote_shell():
            threading.Thread(target=self._open_browser, daemon=True).start()

    def redirect_url(self) -> str:
        """Return a `file:` URL that signs a browser in and is safe to show in argv."""
        redirect = browser.RedirectFile(self.links().private)
        self._redirects.append(redirect)
        self._gate.on_exchange.add(self.remove_redirects)
        return redirect.path.as_uri()

    def remove_redirects(self) -> None:
        self._gate.on_exchange.discard(self.remove_redirects)
        redirects, self._redirects = self._redirects, []
        for redirect in redirects:
            redirect.remove()

    def _open_browser(self) -> None:
        with suppress(OSError):  # The link is printed, which is all that the server needs.
            url = self.redirect_url() if browser.argv_is_exposed() else self.links().private
            if not browser.start_browser(url):
                self.remove_redirects()
