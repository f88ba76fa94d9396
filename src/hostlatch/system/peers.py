"""Who owns the other end of a TCP connection. Only Linux can tell."""

import os
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from hostlatch.messages.http import OWNER, UNKNOWN, User

# Where no peer can be looked up, cookies are not bound, and all count as the owner's.
UNIDENTIFIED: User = UNKNOWN if sys.platform == "linux" else OWNER

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ALL_STATES = _ANY_COOKIE = 0xFFFFFFFF
# A query that names `lo` finds the sockets that are bound to it, and also those that are not.
_LOOPBACK_INTERFACE = 1
_QUERY = struct.Struct("=IHHII BBxxI 4s16s16sIII")
_ANSWER = struct.Struct("=4xH10x 4x4s44x 12xII")
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


class Connected(Protocol):
    def getpeername(self) -> Any: ...

    def getsockname(self) -> Any: ...


@dataclass(frozen=True)
class PeerSocket:
    uid: int
    inode: int


def user_of_socket(connection: Connected | None) -> User:
    if sys.platform == "linux" and connection is not None:
        try:
            user = user_at(connection.getpeername(), connection.getsockname())
            # This fails after a reset, when the same addresses may be someone else's.
            connection.getpeername()
        except OSError:
            return UNKNOWN
        return user
    return UNIDENTIFIED


def user_at(client: object, server: object) -> User:
    """Take the addresses as a server reports them. Whatever cannot be established is UNKNOWN."""
    if sys.platform == "linux":
        found = find_peer(client, server)
        if found is None or found.uid == _stand_in_uid():
            return UNKNOWN
        return OWNER if found.uid == os.geteuid() else found.uid
    return UNIDENTIFIED


def find_peer(client: Any, server: Any) -> PeerSocket | None:
    """Return this machine's socket that is connected from `client` to `server`, if it is open."""
    if sys.platform == "linux":
        # The addresses may be missing, a Unix socket's, or a test client's invention.
        with suppress(OSError, ValueError, TypeError, LookupError, struct.error):
            ports = struct.pack("!HH", client[1], server[1])
            with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
                kernel.send(_query(ports, _packed(client[0]), _packed(server[0])))
                answer = kernel.recv(1024, socket.MSG_DONTWAIT)
            kind, found_ports, uid, inode = _ANSWER.unpack_from(answer)
            # With no such connection, the kernel offers a listener on the client's port.
            # A socket that was closed has no inode, and shows as root's.
            if kind == _SOCK_DIAG_BY_FAMILY and found_ports == ports and server[1] and inode:
                return PeerSocket(uid, inode)
    return None


def _query(ports: bytes, source: bytes, destination: bytes) -> bytes:
    if len(source) != len(destination):
        raise ValueError("the addresses are of two families")
    head = (_QUERY.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    which = (ports, source, destination, _LOOPBACK_INTERFACE, _ANY_COOKIE, _ANY_COOKIE)
    return _QUERY.pack(*head, family, socket.IPPROTO_TCP, _ALL_STATES, *which)


def _packed(address: str) -> bytes:
    if ":" not in address:
        return socket.inet_pton(socket.AF_INET, address)
    return socket.inet_pton(socket.AF_INET6, address).removeprefix(_IPV4_IN_IPV6)


@cache
def _stand_in_uid() -> int | None:
    """In a user namespace, all the users that it does not map show as this one."""
    try:
        if Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]:
            return None
        return int(Path("/proc/sys/kernel/overflowuid").read_text())
    except OSError:
        return 65534
