"""The proactor loop and SO_EXCLUSIVEADDRUSE."""

import asyncio
import errno
import gc
import socket
import sys
from contextlib import suppress

from hostlatch.system.windows import loop

assert sys.platform == "win32"


def new_event_loop() -> asyncio.AbstractEventLoop:
    return loop.Loop()


def bind_alone(unbound: socket.socket, address: tuple[str, int], *, will_listen: bool) -> None:
    # Without this, any program that sets SO_REUSEADDR could take the port over.
    unbound.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, True)
    try:
        unbound.bind(address)
    except PermissionError as error:
        # No port is privileged here. It is held on every address, or reserved by Hyper-V.
        raise OSError(errno.EADDRINUSE, error.strerror) from None


def addresses_bound_here(port: int) -> set[str]:
    """Return the addresses on which this process holds `port`."""
    # Windows lists no handles, but every server here keeps its sockets as Python objects.
    addresses = set()
    for each in gc.get_objects():
        if issubclass(type(each), socket.socket):
            with suppress(OSError):  # Not bound, or closed by now.
                address, its_port, *_ = each.getsockname()
                if its_port == port:
                    addresses.add(address)
    return addresses


def allow_descriptors(wanted: int) -> int:
    """Sockets count against no limit here."""
    return wanted
