"""uvloop, SO_REUSEADDR and RLIMIT_NOFILE."""

import asyncio
import errno
import os
import resource
import socket
import sys
from contextlib import suppress

assert sys.platform != "win32"


def new_event_loop() -> asyncio.AbstractEventLoop:
    import uvloop  # Here, since `announce` and most commands need no loop.

    return uvloop.new_event_loop()


def bind_alone(unbound: socket.socket, address: tuple[str, int], *, will_listen: bool) -> None:
    unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, will_listen)
    try:
        unbound.bind(address)
    except OSError as error:
        if will_listen or error.errno != errno.EADDRINUSE:
            raise
        # Closed connections linger for a minute. Step over them, then forbid sharing again.
        unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        unbound.bind(address)
        unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)


def addresses_bound_here(port: int) -> set[str]:
    """Return the addresses on which this process holds `port`."""
    addresses = set()
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):  # Not a socket, or closed by now.
            was_blocking = os.get_blocking(int(name))
            found = socket.socket(fileno=int(name))
            try:
                is_ip = found.family in (socket.AF_INET, socket.AF_INET6)
                if is_ip and found.getsockname()[1] == port:
                    addresses.add(found.getsockname()[0])
            finally:
                found.setblocking(was_blocking)  # A default time-out would have changed it.
                found.detach()
    return addresses


def allow_descriptors(wanted: int) -> int:
    """Raise this process's limit towards `wanted`, and return how many of those it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard % 2**63), hard))
    return min(wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63)
