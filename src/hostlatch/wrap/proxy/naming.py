"""Chooses the address that the tool is called by: its own, or the browser's.

Many tools refuse any name but their own, so that is the default. Others build their links from
the name, and those would lead to the closed port. The tool's first page tells the two apart.
"""

import asyncio
import logging
import zlib
from collections.abc import Iterable
from contextlib import suppress

from hostlatch.messages.http import Header
from hostlatch.wrap.proxy.probe import Fetch
from hostlatch.wrap.proxy.rewriting import OwnAddress
from hostlatch.wrap.proxy.tool import Tool

logger = logging.getLogger("hostlatch")

_OTHER_NAME = b"hostlatch-probe.localhost"
_CHOOSING_SECONDS = 10
_MAX_REDIRECTS = 3
_SEARCHED_BYTES = 256 * 1024
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_HINT = (
    "hostlatch: the page %r links to the tool's own address, which is closed. Start again with "
    "--keep-host. If the tool checks host names, have it allow *.localhost."
)


class Naming:
    def __init__(self, own: OwnAddress, *, keep_host: bool) -> None:
        self.keep_host = keep_host
        self._own = own
        self._may_hint = not keep_host

    async def choose(self, tool: Tool, first_page: bytes) -> None:
        if self.keep_host:
            return
        with suppress(OSError):  # TimeoutError is one.
            async with asyncio.timeout(_CHOOSING_SECONDS):
                target, page = await self._find_page(tool, first_page)
                if self._own.as_link.search(page):
                    _, page = await _fetch_page(tool, target, _OTHER_NAME)
                    self.keep_host = _OTHER_NAME in page
                    # A tool that takes the name gets it now, or would not change its links for it.
                    self._may_hint = not page

    def look_at(self, path: str, headers: Iterable[Header], piece: bytes) -> None:
        """Say, once, if the start of a page shows that the choice was wrong."""
        if self._may_hint:
            if b"content-encoding" in dict(headers):
                with suppress(zlib.error):
                    piece = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(piece, _SEARCHED_BYTES)
            if self._own.as_link.search(piece, 0, _SEARCHED_BYTES):
                self._may_hint = False
                logger.warning(_HINT, path)

    async def _find_page(self, tool: Tool, target: bytes) -> tuple[bytes, bytes]:
        for _ in range(1 + _MAX_REDIRECTS):
            location, page = await _fetch_page(tool, target, self._own.authority)
            next_target = self._own.in_header[b"location"].sub(b"", location)
            if not next_target.startswith(b"/"):
                break
            target = next_target
        return target, page


async def _fetch_page(tool: Tool, target: bytes, host: bytes) -> tuple[bytes, bytes]:
    """Return where the reply redirects to, and its body if it is a page. Either may be empty."""
    with await tool.connect() as connected:
        fetch = Fetch(connected, target, host)
        head = await fetch.head()
        is_page = head.status == 200 and head.is_page
        return dict(head.headers).get(b"location", b""), await fetch.body() if is_page else b""
