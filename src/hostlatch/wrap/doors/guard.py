"""The guard: the tool keeps the machine's network, and we do its `accept` calls for it."""

import errno
import os
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from hostlatch.system.peers import find_peer
from hostlatch.wrap.doors.door import MakeSocket, Shut, Site, UnavailableError
from hostlatch.wrap.guarding.acceptor import Acceptor
from hostlatch.wrap.guarding.circle import Circle, Hints
from hostlatch.wrap.guarding.seccomp import Filter, copy_socket
from hostlatch.wrap.linux import adopt_orphans
from hostlatch.wrap.processes import PROC_LISTS_CHILDREN, sockets_of
from hostlatch.wrap.terminal import say_once

if sys.platform != "linux":
    raise ImportError("needs Linux")

_GUESTS_SOCKET, _HINTS_PIPE = "exec", "hints"
_WELCOME = _PASSED = b"+"
_ANSWER_SECONDS = 20.0
_CREDENTIALS = struct.Struct("iII")
_TCP_PROTOCOLS = (6, 262)  # Plain and multipath.


class Guard:
    cost = "setuid programs such as sudo do not work in the tool."
    closes_ports = True

    def shut(self, site: Site) -> Shut:
        if obstacle := _obstacle_to_filter() or _obstacle_to_finding_peers(site):
            raise UnavailableError(f"the guard cannot work here ({obstacle})")
        circle = Circle(site.wrapper, Hints(site.scratch / _HINTS_PIPE))
        guests = socket.create_server(str(site.scratch / _GUESTS_SOCKET), family=socket.AF_UNIX)
        # These threads start before the filter, so that their own `accept` calls are free.
        filters: SimpleQueue[Filter] = SimpleQueue()
        admits = partial(_admits, circle, site.name)
        _start_vital(lambda: Acceptor(filters.get(), admits).serve_forever())
        _start_vital(lambda: _invite_guests(guests, circle))
        filters.put(Filter())
        return Shut()

    def socket_maker(self, site: Site, in_keeper: MakeSocket) -> MakeSocket:
        hints = Hints(site.scratch / _HINTS_PIPE)

        def make(family: int, kind: int, protocol: int) -> socket.socket:
            made = socket.socket(family, kind, protocol)
            hints.give(made.fileno())
            return made

        return make

    def enter(self, site: Site, command: list[str]) -> None:
        adopt_orphans()
        with socket.socket(socket.AF_UNIX) as keeper:
            keeper.settimeout(_ANSWER_SECONDS)
            keeper.connect(str(site.scratch / _GUESTS_SOCKET))
            if keeper.recv(1) != _WELCOME:
                raise OSError(errno.EPERM, "it runs in another container")


def _admits(circle: Circle, name: str, connection: socket.socket) -> bool:
    with suppress(OSError):
        if connection.proto not in _TCP_PROTOCOLS:
            return False
        own = connection.getsockname()
        peer = find_peer(connection.getpeername(), own)
        if peer is None:
            if _has_sent_and_closed(connection):
                say_once(
                    f"dropped data for {name}'s port {own[1]}: the sender had hung up before it "
                    "could be identified. If it was yours, use --namespace."
                )
        # Only root's processes can be another user's. So other users cannot even cause a search.
        elif os.geteuid() in (0, peer.uid) and circle.holds(peer.inode):
            # This fails after a reset, when the same addresses may be someone else's.
            connection.getpeername()
            return True
        elif peer.uid == os.geteuid():
            say_once(
                f"turned away one of your programs from {name}'s port {own[1]}. A browser needs "
                f"hostlatch's link, and a script needs `hostlatch exec {name} -- COMMAND`."
            )
    return False


def _has_sent_and_closed(connection: socket.socket) -> bool:
    close_wait = b"\x08"
    state = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)
    return state == close_wait and bool(connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))


def _invite_guests(guests: socket.socket, circle: Circle) -> None:
    """Whoever can connect is the owner, since the folder is private. The kernel says who it is."""
    while True:
        with guests.accept()[0] as guest, suppress(OSError):
            credentials = guest.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            circle.invite(_CREDENTIALS.unpack(credentials)[0])
            guest.send(_WELCOME)


def _start_vital(work: Callable[[], None]) -> None:
    def run() -> None:
        # A signal in the middle of a hand-over would leave the caller with a wrong result.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            work()
        finally:  # The tool would hang in `accept`. The wrapper ends it when the keeper is killed.
            traceback.print_exc()
            os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=run, daemon=True).start()


def _obstacle_to_filter() -> str | None:
    """Try it on a child, since a filter cannot be taken off again."""
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            ours.close()
            theirs.send(_try_filter())
            theirs.recv(1)
        finally:
            os._exit(0)
    descriptor = theirs.fileno()
    theirs.close()
    try:
        if (verdict := ours.recv(1024)) != _PASSED:
            return verdict.decode() or "seccomp is forbidden"
        copy_socket(child, descriptor).close()
        os.close(os.open(f"/proc/{child}/mem", os.O_RDWR))
    except OSError:
        return "ptrace is locked down"
    finally:
        ours.close()
        os.waitpid(child, 0)
    return None


def _try_filter() -> bytes:
    try:
        return _PASSED if Filter().can_return_descriptors() else b"it needs Linux 5.14"
    except OSError as error:
        if error.errno == errno.EBUSY:
            return b"another seccomp filter is listening already"
        return f"seccomp: {error.strerror}".encode()


def _obstacle_to_finding_peers(site: Site) -> str | None:
    if not PROC_LISTS_CHILDREN or not sockets_of(site.wrapper):
        return "/proc does not show enough"
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        if find_peer(client.getsockname(), client.getpeername()) is None:
            return "the kernel has no socket diagnostics"
    return None
