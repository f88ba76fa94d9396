"""The proactor loop, SO_EXCLUSIVEADDRUSE and the table of listeners."""

import asyncio
import ctypes
import errno
import os
import socket
import struct
import sys
from collections.abc import Iterator
from ctypes.wintypes import DWORD

from hostlatch.system.windows import api

assert sys.platform == "win32"

_LISTENERS_WITH_PIDS = 3
_BUFFER_TOO_SMALL = 122
# Of MIB_TCPROW_OWNER_PID and MIB_TCP6ROW_OWNER_PID: the local address, its port, and the PID.
_ROWS = {
    socket.AF_INET: struct.Struct("<4x4s2s10xI"),
    socket.AF_INET6: struct.Struct("<16s4x2s30xI"),
}


def new_event_loop() -> asyncio.AbstractEventLoop:
    # The selector loop would fail at 512 sockets, and cannot run an app's subprocesses.
    return asyncio.ProactorEventLoop()


def bind_alone(unbound: socket.socket, address: tuple[str, int], *, will_listen: bool) -> None:
    # Without this, any program that sets SO_REUSEADDR could take the port over.
    unbound.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, True)
    try:
        unbound.bind(address)
    except PermissionError as error:
        # No port is privileged here. It is held on every address, or reserved by Hyper-V.
        raise OSError(errno.EADDRINUSE, error.strerror) from None


def addresses_bound_here(port: int) -> set[str]:
    """Return the addresses on which this process listens on `port`."""
    return {
        socket.inet_ntop(family, address)
        for family in _ROWS
        for address, its_port, pid in _listeners(family)
        if int.from_bytes(its_port) == port and pid == os.getpid()
    }


def allow_descriptors(wanted: int) -> int:
    """Sockets count against no limit here."""
    return wanted


def _listeners(family: socket.AddressFamily) -> Iterator[tuple[bytes, bytes, int]]:
    size = DWORD(4096)
    while True:
        table = ctypes.create_string_buffer(size.value)
        try:
            api.GetExtendedTcpTable(table, ctypes.byref(size), 0, family, _LISTENERS_WITH_PIDS, 0)
        except OSError as error:
            if error.winerror != _BUFFER_TOO_SMALL:
                raise
        else:
            count, rows = DWORD.from_buffer(table).value, table.raw[ctypes.sizeof(DWORD) :]
            return _ROWS[family].iter_unpack(rows[: count * _ROWS[family].size])
