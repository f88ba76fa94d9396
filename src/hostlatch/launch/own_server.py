"""The launch URLs for people who run their own server."""

import atexit
import socket
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.launch.announcer import Announcer
from hostlatch.launch.options import LaunchOptions, Output
from hostlatch.launch.ports import IPV4, IPV6, PortInUseError, checked_port, hold
from hostlatch.launch.printing import say
from hostlatch.system.network import addresses_bound_here
from hostlatch.system.signals import stop_this_process

_POLL_SECONDS = 0.05
# A server that listens on one of these has the address that browsers use.
_COVERED_BY = {IPV4: {IPV4, "0.0.0.0", "::"}, IPV6: {IPV6, "::"}}
_SERVERS_WITH_WORKERS = ("granian", "hypercorn", "sanic", "uvicorn")


def announce(
    gate: Gate,
    port: int,
    *,
    open_browser: bool = True,
    path: str | None = None,
    title: str | None = None,
    advice: str | None = None,
    output: Output = "text",
) -> None:
    """Print and open the launch URLs as soon as your server answers on 127.0.0.1:`port`.

    Returns at once. Worker processes started afterwards get the same token.
    """
    checked_port(port, lowest=1)
    options = LaunchOptions(
        open_browser=open_browser, path=path, title=title, advice=advice, output=output
    )
    options.apply_to(gate)
    if gate.announced_port == port:
        return
    if _is_worker():
        raise HostlatchError(
            "announce() ran in a worker process, so its URL would work in that worker alone. "
            "Call it in the parent, before the workers start."
        )
    # Only a trial, since the server may be about to take either address.
    _hold_unless_ours(port, IPV4, IPV6).close()

    def stop() -> None:
        announcer.remove_hand_offs()  # A server with no handler for the signal dies on the spot.
        stop_this_process()

    cleanup = ExitStack()
    announcer = Announcer(gate, IPV4, port, options, {"stop": stop, "reload": _refuse_reload})
    cleanup.enter_context(announcer)
    atexit.register(cleanup.close)
    gate.hand_over(port)
    threading.Thread(target=_announce_when_up, args=(announcer, port, cleanup), daemon=True).start()


def _refuse_reload() -> None:
    raise HostlatchError(
        "It runs a server of its own, whose workers a reload would not reach. "
        "Restart it. `hostlatch revoke` does reach them."
    )


def _announce_when_up(announcer: Announcer, port: int, cleanup: ExitStack) -> None:
    while not _accepts(port):
        time.sleep(_POLL_SECONDS)
    time.sleep(_POLL_SECONDS)  # A server binds its addresses one after the other.
    try:
        # The browser would hand our cookie to whoever has the port, on either address.
        cleanup.enter_context(_hold_unless_ours(port, IPV6))
    except HostlatchError as error:
        say(f"no link is given. {error}")
        cleanup.close()
        return
    if _listens_beyond_loopback(port):
        say(
            f"port {port} is open to the network, where the login is not safe. "
            f"Make your server listen on {IPV4} alone."
        )
    announcer.announce()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        # A socket can connect to itself, when it happens to get the port that it asks for.
        return probe.connect_ex((IPV4, port)) == 0 and probe.getsockname()[1] != port


def _hold_unless_ours(port: int, *addresses: str) -> ExitStack:
    ours = addresses_bound_here(port)
    with ExitStack() as holds:
        for address in addresses:
            if ours.isdisjoint(_COVERED_BY[address]) and (held := hold(address, port)):
                holds.enter_context(held)
        return holds.pop_all()


def _listens_beyond_loopback(port: int) -> bool:
    if ours := addresses_bound_here(port) - {IPV6}:
        return not all(ip_address(address).is_loopback for address in ours)
    # A child process listens. It has this address too only if it has them all.
    with suppress(HostlatchError):
        try:
            if trial := hold("127.0.0.2", port):
                trial.close()
        except PortInUseError:
            return True
    return False


def _is_worker() -> bool:
    """A process that a server started is one of several. Any other process is the author's own."""
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    if "gunicorn.workers.base" in callers:
        return True
    if multiprocessing := sys.modules.get("multiprocessing"):
        target = getattr(multiprocessing.current_process(), "_target", None)
        return getattr(target, "__module__", "").startswith(_SERVERS_WITH_WORKERS)
    return False
