"""The TCP listeners of one network, as Linux's socket diagnostics report them."""

import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hostlatch.wrap.processes import sockets_of

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
DIAGNOSTICS: tuple[int, int, int] = (16, socket.SOCK_DGRAM, 4)  # The arguments of `socket`.
_BY_FAMILY, _DUMP_REQUEST, _ERROR, _DONE = 20, 0x301, 2, 3
_LISTENING, _ATTRIBUTE_IPV6_ONLY = 1 << 10, 11
_QUERY = struct.Struct("=IHH8x BBxxI 2s46x")
_HEAD = struct.Struct("=IH10x")
_SOCKET = struct.Struct("=B3x 2s2x16s20xQ 16xI")
_ATTRIBUTE = struct.Struct("=HH")
_ERROR_NUMBER = struct.Struct("=i")


class Address(NamedTuple):
    host: str
    port: int

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Listener(NamedTuple):
    address: Address  # Where to connect, so never a wildcard.
    inode: int
    cookie: int  # Unlike an inode's number, it is never used again.


def listening(kernel: socket.socket, port: int = 0) -> set[Listener]:
    """Return everybody's listeners on `port`, or on all ports."""
    found: set[Listener] = set()
    for family in (socket.AF_INET, socket.AF_INET6):
        which = (family, socket.IPPROTO_TCP, _LISTENING, port.to_bytes(2))
        kernel.send(_QUERY.pack(_QUERY.size, _BY_FAMILY, _DUMP_REQUEST, *which))
        found.update(map(_listener, _answers(kernel)))
    return found


def held_by(pids: Iterable[int], listeners: Iterable[Listener]) -> set[Listener]:
    held = {inode for pid in pids for inode in sockets_of(pid)}
    return {listener for listener in listeners if listener.inode in held}


def _answers(kernel: socket.socket) -> Iterator[bytes]:
    while True:
        batch, start = kernel.recv(32768), 0
        while start < len(batch):
            length, kind = _HEAD.unpack_from(batch, start)
            body = batch[start + _HEAD.size : start + length]
            if kind in (_DONE, _ERROR):
                if error := -_ERROR_NUMBER.unpack_from(body)[0]:
                    raise OSError(error, os.strerror(error))
                return
            yield body
            start += _padded(length)


def _listener(answer: bytes) -> Listener:
    family, port, packed, cookie, inode = _SOCKET.unpack_from(answer)
    host = socket.inet_ntop(family, packed[:4] if family == socket.AF_INET else packed)
    host = host.removeprefix("::ffff:")
    if host in ("0.0.0.0", "::"):
        # IPv4 where both are served, since many containers have no ::1.
        host = "::1" if host == "::" and _is_ipv6_only(answer) else "127.0.0.1"
    return Listener(Address(host, int.from_bytes(port)), inode, cookie)


def _is_ipv6_only(answer: bytes) -> bool:
    start = _SOCKET.size
    while start < len(answer):
        length, kind = _ATTRIBUTE.unpack_from(answer, start)
        if kind == _ATTRIBUTE_IPV6_ONLY:
            return bool(answer[start + _ATTRIBUTE.size])
        start += _padded(length)
    return True


def _padded(length: int) -> int:
    return (length + 3) // 4 * 4
