"""Takes a port on loopback, and on loopback only."""

import errno
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address

from hostlatch.errors import HostlatchError
from hostlatch.system.network import held_socket, listening_socket

DEFAULT_PORT = 3080
IPV4, IPV6 = "127.0.0.1", "::1"
_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class PortInUseError(HostlatchError):
    def __init__(self, address: str, port: int) -> None:
        super().__init__(
            f"Port {port} is in use on {address}. Stop what holds it (`hostlatch list` shows "
            "hostlatch's own), or choose another port. Without --port, hostlatch picks one."
        )


@dataclass(frozen=True)
class Binding:
    address: str
    port: int
    listening: list[socket.socket]
    cleanup: ExitStack


def bind(host: str | None, port: int) -> Binding:
    """Listen on `host`, and keep others off 127.0.0.1 and ::1, where `*.localhost` leads."""
    address = loopback_address(host)
    # A free IPv4 port may happen to be taken on ::1.
    for _ in range(20 if port == 0 else 0):
        try:
            return _bind(address, port)
        except PortInUseError:
            continue
    return _bind(address, port)


def checked_port(port: int, *, lowest: int) -> None:
    if type(port) is not int or not lowest <= port <= 65535:
        raise HostlatchError(f"{port!r} is not a port. Give a number from {lowest} to 65535.")


def hold(address: str, port: int) -> socket.socket | None:
    """Bind without listening, so that nobody else can. None if there is no such address."""
    return _take(held_socket, address, port)


def loopback_address(host: str | None) -> str | None:
    """Return the one address that `host` names, or None for both of localhost's."""
    if host is None or host.lower() == "localhost":
        return None
    if host in (IPV6, f"[{IPV6}]"):
        return IPV6
    try:
        if (address := ip_address(host)).version == 4 and address.is_loopback:
            return host
    except ValueError:
        pass
    raise HostlatchError(
        f"--host {host!r} is not a loopback address (127.0.0.1 or ::1), and the login is not safe "
        "over a network.\nTo come in from another machine: ssh -L 3080:localhost:3080 THIS_MACHINE"
    )


def _bind(chosen: str | None, port: int) -> Binding:
    # Browsers never reach 127.0.0.2 by the private hostname, so 127.0.0.1 serves beside it.
    served = {None: (IPV4, IPV6), IPV6: (IPV6,)}.get(chosen, (chosen, IPV4))
    first = chosen or IPV4
    listening = []
    with ExitStack() as cleanup:
        for address in dict.fromkeys([first, IPV4, IPV6]):
            bound = _take(listening_socket if address in served else held_socket, address, port)
            if bound is None:
                if address == first:
                    raise HostlatchError(f"This machine has no {first}. Try another --host.")
                continue
            cleanup.enter_context(bound)
            port = bound.getsockname()[1]
            if address in served:
                listening.append(bound)
        return Binding(first, port, listening, cleanup.pop_all())


def _take(
    how: Callable[[str, int], socket.socket], address: str, port: int
) -> socket.socket | None:
    try:
        return how(address, port)
    except OSError as error:
        if error.errno in _NO_SUCH_ADDRESS:
            return None
        if error.errno == errno.EADDRINUSE:
            raise PortInUseError(address, port) from None
        raise HostlatchError(
            f"Cannot use port {port} on {address}: {error.strerror}. Choose another with --port."
        ) from None
