"""Sockets that no other user can share, the event loop, and the limit on descriptors."""

import socket
import sys
from contextlib import ExitStack

if sys.platform == "win32":
    from hostlatch.system.windows import network as _native
else:
    from hostlatch.system.posix import network as _native

_BACKLOG = 2048

addresses_bound_here = _native.addresses_bound_here
allow_descriptors = _native.allow_descriptors
new_event_loop = _native.new_event_loop


def listening_socket(address: str, port: int) -> socket.socket:
    return _bound(address, port, listen=True)


def held_socket(address: str, port: int) -> socket.socket:
    """Bind without listening, so that nobody else can."""
    return _bound(address, port, listen=False)


def _bound(address: str, port: int, *, listen: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with ExitStack() as on_failure:
        bound = on_failure.enter_context(socket.socket(family))
        _native.bind_alone(bound, (address, port), will_listen=listen)
        if listen:
            bound.listen(_BACKLOG)
        on_failure.pop_all()
        return bound
