"""Where the tool answers, and connections that are certain to lead to it."""

import asyncio
import errno
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.wrap.child import Child
from hostlatch.wrap.listeners import DIAGNOSTICS, Address, Listener, held_by, listening

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

# How long a request waits for a tool that is restarting.
_RESTART_SECONDS = 3.0
_RETRY_SECONDS = 0.05


class UnixTool:
    authority = "localhost"
    port = 80

    def __init__(self, path: Path) -> None:
        self._path = str(path)

    async def connect(self) -> socket.socket:
        with _closed_on_failure(socket.socket(socket.AF_UNIX)) as opened:
            await asyncio.get_running_loop().sock_connect(opened, self._path)
        return opened


class Ports:
    """The tool's TCP ports. Anyone may take one of them while the tool has it closed."""

    def __init__(self, child: Child) -> None:
        self._child = child
        try:
            self._kernel: socket.socket = child.new_socket(*DIAGNOSTICS)
            self._own: set[Listener] = set()
            self.addresses()
        except OSError as error:
            raise HostlatchError(f"Cannot see the tool's ports: {error.strerror}.") from None

    def addresses(self) -> set[Address]:
        everybodys = listening(self._kernel)
        self._own = held_by(self._child.processes(), everybodys)
        return {listener.address for listener in self._own}

    def listeners_at(self, address: Address) -> set[Listener]:
        """Return none unless all are the tool's. SO_REUSEPORT lets programs share an address."""
        found = {each for each in listening(self._kernel, address.port) if each.address == address}
        if not found <= self._own:
            self.addresses()
        return found if found <= self._own else set()

    async def connect(self, address: Address) -> socket.socket:
        refusal = ConnectionRefusedError(errno.ECONNREFUSED, "the tool is not listening")
        if not (before := self.listeners_at(address)):
            raise refusal
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        opened = self._child.new_socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        with _closed_on_failure(opened):
            await asyncio.get_running_loop().sock_connect(opened, tuple(address))
            # A listener that is there before and after has held the address all along.
            if before.isdisjoint(self.listeners_at(address)):
                raise refusal
        return opened


class TcpTool:
    def __init__(self, ports: Ports, address: Address) -> None:
        self._ports = ports
        self.move_to(address)

    def move_to(self, address: Address) -> None:
        self.address: Address = address
        self.authority: str = address.authority
        self.port: int = address.port

    async def connect(self) -> socket.socket:
        deadline = time.monotonic() + _RESTART_SECONDS
        while time.monotonic() < deadline:
            with suppress(ConnectionRefusedError):
                return await self._ports.connect(self.address)
            await asyncio.sleep(_RETRY_SECONDS)
        return await self._ports.connect(self.address)


@contextmanager
def _closed_on_failure(opened: socket.socket) -> Iterator[socket.socket]:
    try:
        opened.setblocking(False)
        yield opened
    except BaseException:
        opened.close()
        raise
