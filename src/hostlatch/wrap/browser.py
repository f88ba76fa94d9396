"""What becomes of a URL that the tool wants opened."""

import asyncio
import html
import re
from collections.abc import AsyncIterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.launch.launcher import Launch
from hostlatch.launch.printing import say
from hostlatch.system.desktop import open_page
from hostlatch.threads import in_thread
from hostlatch.wrap.discovery import Discovery

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1?")
_REFRESH = re.compile(r"""<meta[^<>]*content=["']\d+; ?url=([^"'<>]+)""", re.IGNORECASE)
_REDIRECT_FILE_CHARACTERS = 8192


class LocalPage(NamedTuple):
    port: int
    path: str


class Browser:
    def __init__(self, gate: Gate, launch: Launch, discovery: Discovery, *, may_land: bool) -> None:
        self._gate = gate
        self._launch = launch
        self._discovery = discovery
        self._may_land = may_land
        self._is_first_wish = True
        self._has_signed_in = False
        gate.on_exchange.add(self._signed_in)

    async def grant(self, wishes: AsyncIterable[str]) -> None:
        # Side by side: a sign-in page elsewhere must not wait until the tool answers.
        async with asyncio.TaskGroup() as granting:
            async for url in wishes:
                granting.create_task(self._open(url))

    async def _open(self, url: str) -> None:
        page = local_page(url)
        if page is not None and await self._discovery.claim(page.port):
            self._land_on(page.path)
        elif not await in_thread(open_page, url):
            say(f"found no browser for a page that {self._gate.name} wants to show: {url!r}")

    def _land_on(self, path: str) -> None:
        is_news = self._may_land and path != "/"
        if self._may_land:
            try:
                self._gate.land_on(path)
            except HostlatchError as error:
                say(str(error))
        # We open a tab at the start ourselves. The tool's first wish gets another one only if
        # ours has already arrived somewhere else.
        if self._has_signed_in and (is_news or not self._is_first_wish):
            self._launch.announcer.open_browser()
        self._is_first_wish = False

    def _signed_in(self) -> None:
        self._has_signed_in = True


def local_page(url: str) -> LocalPage | None:
    """Return where on this machine a URL leads, also by way of a redirect file like Jupyter's."""
    with suppress(ValueError, OSError):
        parts = urlsplit(url)
        if parts.scheme in ("file", "") and (path := Path(unquote(parts.path))).is_file():
            with path.open(errors="replace") as file:
                if refresh := _REFRESH.search(file.read(_REDIRECT_FILE_CHARACTERS)):
                    parts = urlsplit(html.unescape(refresh[1]))
        if parts.scheme == "http" and _LOOPBACK.fullmatch(parts.hostname or ""):
            rest = parts._replace(scheme="", netloc="", path="/" + parts.path.lstrip("/"))
            return LocalPage(parts.port or 80, rest.geturl())
    return None
