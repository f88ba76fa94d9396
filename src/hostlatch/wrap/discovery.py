"""Finds out where the tool serves HTTP, and follows it when that changes."""

import asyncio
import itertools
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from hostlatch.errors import HostlatchError
from hostlatch.launch.printing import say
from hostlatch.threads import in_thread
from hostlatch.wrap.child import Child
from hostlatch.wrap.doors.watch import open_ports
from hostlatch.wrap.listeners import Address
from hostlatch.wrap.proxy.probe import Answer, probe
from hostlatch.wrap.proxy.tool import Tool
from hostlatch.wrap.terminal import say_once
from hostlatch.wrap.tool import Ports, TcpTool, UnixTool

_POLL_SECONDS = 0.05
_FOLLOW_SECONDS = 0.5
# How long a second port gets to show up. Longer after an answer that is no page, which may
# come from a helper that starts before the UI does.
_SETTLE_AFTER_PAGE_SECONDS = 0.3
_SETTLE_AFTER_OTHER_SECONDS = 2.0
# A server that is warming up may hang up at first. A port of another protocol logs each try.
_RETRY_PAUSES = (1.0, 4.0)
_GREETING_SECONDS = 0.1
_HANDSHAKE_SECONDS = 3.0
_HTTP = (Answer.PAGE, Answer.OTHER_HTTP)

Connect = Callable[[], Awaitable[socket.socket]]


class Discovery(Protocol):
    async def find(self) -> Tool:
        """Wait, for as long as it takes, until the tool answers."""

    async def follow(self) -> None:
        """Keep what `find` returned up to date, for ever. Both may raise HostlatchError."""

    def state(self) -> str:
        """Say what `find` is waiting for, as the end of a sentence about the tool."""

    async def claim(self, port: int) -> bool:
        """The tool wants a browser to go to this port. Return whether the proxy leads there."""


class SocketDiscovery:
    def __init__(self, child: Child, path: Path) -> None:
        self._child = child
        self._tool = UnixTool(path)

    async def find(self) -> Tool:
        asking = asyncio.create_task(_ask(self._tool.connect, self._tool.authority, insist=True))
        try:
            while not asking.done():
                await asyncio.wait([asking], timeout=_FOLLOW_SECONDS)
                await self._forbid_open_ports()
        finally:
            asking.cancel()
        if asking.result() is Answer.TLS:
            raise HostlatchError(_only_tls(self._child.site.name, "{socket}"))
        return self._tool

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            await self._forbid_open_ports()

    def state(self) -> str:
        return "does not answer HTTP on {socket} yet"

    async def claim(self, port: int) -> bool:
        return port == self._tool.port

    async def _forbid_open_ports(self) -> None:
        child = self._child
        if child.door.closes_ports:
            return
        if ports := await in_thread(lambda: open_ports(child.processes())):
            raise HostlatchError(
                f"Stopped {child.site.name}: it opened TCP port {_listed(ports)}, which cannot be "
                "closed to other users here. Make it use {socket} alone."
            )


class PortDiscovery:
    """`wanted` is the only port that counts. `offered`, from {port}, settles a doubt."""

    def __init__(self, name: str, ports: Ports, wanted: int | None, offered: int | None) -> None:
        self._name = name
        self._ports = ports
        self._wanted = wanted
        self._offered = offered
        self._claimed: int | None = None
        self._tool: TcpTool | None = None
        self._pages_served: list[Address] = []
        self._probes: dict[Address, asyncio.Task[Answer]] = {}
        self._answers: dict[Address, Answer] = {}
        self._answers_since = 0.0

    async def find(self) -> Tool:
        while (address := self._choose()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._tool = TcpTool(self._ports, address)
        return self._tool

    async def follow(self) -> None:
        assert self._tool is not None
        while True:
            if (address := self._choose()) and address != self._tool.address:
                self._tool.move_to(address)
                say(f"the link now leads to {self._name}'s port {address.port}.")
            await asyncio.sleep(_FOLLOW_SECONDS)

    def state(self) -> str:
        ports = _listed(address.port for address in self._ports.addresses())
        if not ports:
            return "is not listening on any port yet"
        if self._wanted:
            return f"listens on {ports}, but answers no HTTP on {self._wanted} yet"
        return f"listens on {ports}, but shows no page yet (--upstream-port names one)"

    async def claim(self, port: int) -> bool:
        self._claimed = port
        while self._tool is None:
            await asyncio.sleep(_POLL_SECONDS)
        if self._tool.port != port:
            await asyncio.sleep(_SETTLE_AFTER_OTHER_SECONDS)  # It may be moving there.
        return self._tool.port == port

    def _choose(self) -> Address | None:
        # A page that has been served is kept, and is gone back to after a restart.
        for served in self._pages_served:
            if self._ports.listeners_at(served):
                self._drop_probes(each for each, task in self._probes.items() if not task.done())
                return served
        settled_for = self._collect_answers()
        http = [address for address, answer in self._answers.items() if answer in _HTTP]
        named = [address for address in http if address.port in (self._wanted, self._claimed)]
        pages = named or [address for address in http if self._answers[address] is Answer.PAGE]
        if named or (pages and settled_for > _SETTLE_AFTER_PAGE_SECONDS):
            if address := self._only(pages):
                self._pages_served.append(address)
            elif self._tool is None:
                raise HostlatchError(self._doubt(pages))
            return address
        if settled_for < _SETTLE_AFTER_OTHER_SECONDS or self._pages_served:
            return None
        if self._tool is not None and self._tool.address in http:
            return self._tool.address
        if tls := [each.port for each, answer in self._answers.items() if answer is Answer.TLS]:
            say_once(_only_tls(self._name, f"port {_listed(tls)}"))
        if http and self._only(http) is None:
            say_once(self._doubt(http))  # A page may yet appear.
        return self._only(http)

    def _collect_answers(self) -> float:
        """Return for how long they have been the same."""
        listening = {each for each in self._ports.addresses() if self._wanted in (None, each.port)}
        self._drop_probes(self._probes.keys() - listening)
        for address in listening - self._probes.keys():
            connect = partial(self._ports.connect, address)
            insist = address.port in (self._wanted, self._offered)
            self._probes[address] = asyncio.create_task(_ask(connect, address.authority, insist))
        answers = {each: task.result() for each, task in self._probes.items() if task.done()}
        if answers != self._answers:
            self._answers, self._answers_since = answers, time.monotonic()
        return time.monotonic() - self._answers_since

    def _drop_probes(self, addresses: Iterable[Address]) -> None:
        for address in list(addresses):
            self._probes.pop(address).cancel()

    def _only(self, addresses: list[Address]) -> Address | None:
        addresses = [each for each in addresses if each.port == self._offered] or addresses
        return min(addresses) if len({each.port for each in addresses}) == 1 else None

    def _doubt(self, addresses: list[Address]) -> str:
        ports = _listed(address.port for address in addresses)
        return f"{self._name} serves HTTP on the ports {ports}. Choose one with --upstream-port."


async def _ask(connect: Connect, authority: str, insist: bool) -> Answer:
    """Find out what a port speaks. Only where the user has named it is there no last try."""
    pauses = itertools.chain(_RETRY_PAUSES, itertools.repeat(_RETRY_PAUSES[-1]) if insist else ())
    for attempt in itertools.count():
        with ExitStack() as unused:
            connected = unused.enter_context(await _once_connected(connect))
            if not insist and await _greets(connected):
                return Answer.NOT_HTTP
            unused.pop_all()  # `probe` closes it.
        answer = await probe(connected, authority)
        if answer is Answer.CLOSED and attempt == 0 and await _shakes_hands(connect):
            return Answer.TLS
        is_final = answer in (*_HTTP, Answer.TLS) or (answer is Answer.NOT_HTTP and not insist)
        if is_final or (pause := next(pauses, None)) is None:
            break
        await asyncio.sleep(pause)
    return answer


async def _once_connected(connect: Connect) -> socket.socket:
    while True:
        with suppress(OSError):
            return await connect()
        await asyncio.sleep(_POLL_SECONDS)


async def _greets(connected: socket.socket) -> bool:
    """An HTTP server never speaks first. Dask's scheduler does, and is spared the request."""
    await asyncio.sleep(_GREETING_SECONDS)
    with suppress(OSError):
        return not b"HTTP/".startswith(connected.recv(5, socket.MSG_PEEK))
    return False


async def _shakes_hands(connect: Connect) -> bool:
    """Many TLS servers hang up on plain text without a word. Nothing is sent beyond the hello."""
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    loop = asyncio.get_running_loop()
    with suppress(OSError), await connect() as connected:
        await loop.sock_sendall(connected, hello.read())
        reply = await asyncio.wait_for(loop.sock_recv(connected, 2), _HANDSHAKE_SECONDS)
        return reply in (b"\x15\x03", b"\x16\x03")  # An alert, or a handshake.
    return False


def _only_tls(name: str, place: str) -> str:
    return f"{name} speaks only TLS on {place}, and hostlatch needs plain HTTP. Turn its HTTPS off."


def _listed(ports: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(ports))))
