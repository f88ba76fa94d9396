"""The launch URLs for people who run their own server."""

import inspect
import multiprocessing
import os
import socket
import threading
import time
from contextlib import suppress

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.launch.announcer import Announcer
from hostlatch.launch.ports import IPV4, IPV6, checked_port, hold

_held: list[socket.socket] = []


def announce(gate: Gate, port: int, *, open_browser: bool = True) -> None:
    """Print and open the launch URLs as soon as your server answers on 127.0.0.1:`port`.

    Returns at once. Worker processes started afterwards get the same token.
    """
    checked_port(port, lowest=1)
    if gate.announced_port == port:
        return
    if _is_worker():
        raise HostlatchError(
            "announce() ran in a worker process, so its URL would work in that worker alone. "
            "Call it in the parent, before the workers start."
        )
    # The browser would hand our cookie to whoever has the port, on either address.
    ours = _addresses_bound_here(port)
    if ours.isdisjoint([IPV4, "0.0.0.0", "::"]) and (probe := hold(IPV4, port)):
        probe.close()
    if ours.isdisjoint([IPV6, "::"]) and (held := hold(IPV6, port)):
        _held.append(held)
    gate.hand_over(port)
    threading.Thread(target=_announce_when_up, args=(gate, port, open_browser), daemon=True).start()


def _announce_when_up(gate: Gate, port: int, open_browser: bool) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((IPV4, port)) == 0 and probe.getsockname()[1] != port:
                break
        time.sleep(0.05)
    Announcer(gate, IPV4, port).announce(open_browser=open_browser)


def _is_worker() -> bool:
    callers = (frame.frame.f_globals.get("__name__") for frame in inspect.stack(0))
    spawned = multiprocessing.current_process().name != "MainProcess"
    return spawned or "gunicorn.workers.base" in callers


def _addresses_bound_here(port: int) -> set[str]:
    addresses = set()
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):  # Not a socket, or closed by now.
            found = socket.socket(fileno=int(name))
            try:
                if found.family != socket.AF_UNIX and found.getsockname()[1] == port:
                    addresses.add(found.getsockname()[0])
            finally:
                found.detach()
    return addresses
