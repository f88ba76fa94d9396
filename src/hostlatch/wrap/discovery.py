"""Finds out where the tool serves HTTP."""

import asyncio
import time

import aiohttp

from hostlatch.errors import HostlatchError
from hostlatch.wrap.child import Child
from hostlatch.wrap.proxy.upstream import Upstream

_POLL_SECONDS = 0.05
# How long a second port gets to show up. Longer after an answer that is no page, which may
# come from a helper that starts before the UI does.
_SETTLE_AFTER_PAGE_SECONDS = 0.3
_SETTLE_AFTER_OTHER_SECONDS = 2.0

Address = tuple[str, int] | None


async def discover(child: Child, wanted_port: int | None) -> Address:
    """Wait, for as long as it takes, until the tool answers."""
    if child.unix_socket is not None:
        await _serves_pages(child, None)
        return None
    probes: dict[tuple[str, int], asyncio.Task[bool]] = {}
    answers: dict[tuple[str, int], bool] = {}
    changed_at = 0.0
    try:
        while True:
            listening = {each for each in child.listeners() if wanted_port in (None, each[1])}
            for address in listening - probes.keys():
                probes[address] = asyncio.create_task(_serves_pages(child, address))
            latest = {each: probes[each].result() for each in listening if probes[each].done()}
            if latest != answers:
                answers, changed_at = latest, time.monotonic()
            pages = [address for address, is_page in answers.items() if is_page]
            settle = _SETTLE_AFTER_PAGE_SECONDS if pages else _SETTLE_AFTER_OTHER_SECONDS
            if answers and (wanted_port or time.monotonic() > changed_at + settle):
                return _only(pages or list(answers))
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        for probe in probes.values():
            probe.cancel()
        await asyncio.gather(*probes.values(), return_exceptions=True)


def _only(addresses: list[tuple[str, int]]) -> tuple[str, int]:
    ports = sorted({port for _, port in addresses})
    if len(ports) > 1:
        raise HostlatchError(
            f"The tool serves HTTP on the ports {', '.join(map(str, ports))}. "
            "Choose one with --upstream-port."
        )
    return min(addresses)


async def _serves_pages(child: Child, address: Address) -> bool:
    """Return only when `address` gives an HTTP answer, which a gRPC port never does."""
    upstream = Upstream(child, address)
    pause = _POLL_SECONDS
    async with upstream.client as client:
        while True:
            try:
                async with client.get(
                    f"http://{upstream.authority}/", allow_redirects=False
                ) as got:
                    is_html = got.status < 400 and got.content_type == "text/html"
                    return is_html or "Location" in got.headers
            except aiohttp.ClientConnectorError:
                await asyncio.sleep(_POLL_SECONDS)
            except (aiohttp.ClientError, OSError):
                await asyncio.sleep(pause := min(2 * pause, 5))
