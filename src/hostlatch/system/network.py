"""Sockets that no other user can share, the event loop, and the limit on descriptors."""

import asyncio
import errno
import resource
import socket
from contextlib import ExitStack, suppress

import uvloop

_BACKLOG = 2048


def new_event_loop() -> asyncio.AbstractEventLoop:
    return uvloop.new_event_loop()


def listening_socket(address: str, port: int) -> socket.socket:
    return _bound(address, port, reuse=True, listen=True)


def held_socket(address: str, port: int) -> socket.socket:
    """Bind without listening, so that nobody else can."""
    try:
        return _bound(address, port, reuse=False)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
    # Closed connections linger for a minute. Step over them, then forbid sharing again.
    held = _bound(address, port, reuse=True)
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
    return held


def allow_descriptors(wanted: int) -> int:
    """Raise this process's limit towards `wanted`, and return how many of those it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard % 2**63), hard))
    return min(wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63)


def _bound(address: str, port: int, *, reuse: bool, listen: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with ExitStack() as on_failure:
        bound = on_failure.enter_context(socket.socket(family))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        bound.bind((address, port))
        if listen:
            bound.listen(_BACKLOG)
        on_failure.pop_all()
        return bound
