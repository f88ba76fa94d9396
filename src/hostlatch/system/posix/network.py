"""uvloop, SO_REUSEADDR and RLIMIT_NOFILE."""

import asyncio
import errno
import os
import resource
import socket
import struct
import sys
from contextlib import suppress

assert sys.platform != "win32"

# The layout of sockaddr_in and sockaddr_in6. On macOS they start with their length.
_NAME_BYTES = 28
_FAMILY_AND_PORT = struct.Struct("HH" if sys.platform == "linux" else "xBH")
_ADDRESS_AT = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}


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
    # Not through socket.socket(fileno=...), which may make another's socket non-blocking.
    import ctypes

    getsockname, addresses = ctypes.CDLL(None).getsockname, set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        name = ctypes.create_string_buffer(_NAME_BYTES)
        if getsockname(descriptor, name, ctypes.byref(ctypes.c_uint32(_NAME_BYTES))) == 0:
            family, its_port = _FAMILY_AND_PORT.unpack_from(name)
            if family in _ADDRESS_AT and socket.ntohs(its_port) == port:
                addresses.add(socket.inet_ntop(family, name.raw[_ADDRESS_AT[family]]))
    return addresses


def allow_descriptors(wanted: int) -> int:
    """Raise this process's limit towards `wanted`, and return how many of those it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard % 2**63), hard))
    return min(wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63)
