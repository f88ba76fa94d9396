"""Does each `accept` in the tool's place, and hands over only the connections that are admitted.

One thread serves all calls and never blocks on one. A call that has to wait is put aside, and
tried again from the start when its listener has something.
"""

import ctypes
import errno
import math
import os
import select
import selectors
import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from hostlatch.wrap.guarding.seccomp import Call, Filter, copy_socket
from hostlatch.wrap.linux import libc
from hostlatch.wrap.terminal import say_once

if sys.platform != "linux":
    raise ImportError("needs Linux")

# After so many strangers in a row, the other calls get their turn.
_REFUSALS_A_TURN = 16
_TIDY_SECONDS = 1.0
_UNDELIVERED_SECONDS = 10.0
_ADDRESS_BYTES = 128
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_TIME = struct.Struct("ll")


class _Waiting(NamedTuple):
    call: Call
    deadline: float
    # An epoll watches the listener without holding it, so the port is free once the tool closes it.
    watcher: Any


class _Admitted(NamedTuple):
    connection: socket.socket
    address: bytes
    listener_inode: int
    expires: float


class Acceptor:
    def __init__(self, calls: Filter, admits: Callable[[socket.socket], bool]) -> None:
        self._calls = calls
        self._admits = admits
        self._selector = selectors.DefaultSelector()
        self._selector.register(calls.descriptor, selectors.EVENT_READ)
        self._waiting: dict[int, _Waiting] = {}  # By thread.
        # Taken for a call that a signal then cut short. The next call gets them.
        self._undelivered: list[_Admitted] = []
        self._tidy_at = math.inf

    def serve_forever(self) -> None:
        while True:
            pause = None if self._tidy_at == math.inf else self._tidy_at - time.monotonic()
            for key, _ in self._selector.select(pause):
                if key.data is None:
                    if call := self._calls.receive():
                        self._attempt(call)
                elif waiting := self._waiting.get(key.data):
                    self._attempt(waiting.call, waiting.deadline)
            if time.monotonic() >= self._tidy_at:
                self._tidy()

    def _attempt(self, call: Call, deadline: float | None = None) -> None:
        self._stop_waiting(call.thread)
        try:
            with copy_socket(call.thread, call.listener) as listener:
                # Only while the call stands is its thread's number certain to be the caller's.
                if not call.is_waiting():
                    return
                is_unix = listener.family == socket.AF_UNIX
                admitted = None if is_unix else self._take(listener, call.flags)
                if not (is_unix or admitted):
                    self._wait(call, listener, deadline or _deadline_of(listener))
            # Our copy is closed by now. The caller may close its own and bind the port again.
            if admitted:
                self._deliver(call, admitted)
            elif is_unix:
                call.leave_to_kernel()
        except OSError as error:
            if isinstance(error, PermissionError):
                say_once(
                    "a process of the tool forbids inspection, as ssh-agent does, so it can "
                    "accept no connections. Start it outside the tool, or use --namespace."
                )
            call.fail(error.errno or errno.EIO)

    def _take(self, listener: socket.socket, flags: int) -> _Admitted | None:
        if flags & ~(socket.SOCK_NONBLOCK | socket.SOCK_CLOEXEC):
            raise OSError(errno.EINVAL, "unknown flags")
        inode = os.fstat(listener.fileno()).st_ino
        for admitted in self._undelivered:
            if admitted.listener_inode == inode:
                self._undelivered.remove(admitted)
                return admitted
        for _ in range(_REFUSALS_A_TURN):
            if _would_block(listener):
                break
            connection, address = _accept(listener)
            if self._admits(connection):
                return _Admitted(
                    connection, address, inode, time.monotonic() + _UNDELIVERED_SECONDS
                )
            _reset(connection)
        return None

    def _deliver(self, call: Call, admitted: _Admitted) -> None:
        try:
            admitted.connection.setblocking(not call.flags & socket.SOCK_NONBLOCK)
            call.write_address(admitted.address)
            call.succeed(admitted.connection.fileno())
        except OSError:
            self._undelivered.append(admitted)
            self._tidy_by(admitted.expires)
            raise
        admitted.connection.close()

    def _wait(self, call: Call, listener: socket.socket, deadline: float) -> None:
        if time.monotonic() >= deadline and _would_block(listener):
            raise OSError(errno.EAGAIN, "no connection")
        watcher = select.epoll()
        watcher.register(listener, select.EPOLLIN)
        self._waiting[call.thread] = _Waiting(call, deadline, watcher)
        self._selector.register(watcher, selectors.EVENT_READ, call.thread)
        self._tidy_by(deadline)

    def _stop_waiting(self, thread: int) -> None:
        if waiting := self._waiting.pop(thread, None):
            self._selector.unregister(waiting.watcher)
            waiting.watcher.close()

    def _tidy_by(self, moment: float) -> None:
        self._tidy_at = min(self._tidy_at, moment, time.monotonic() + _TIDY_SECONDS)

    def _tidy(self) -> None:
        """Nothing tells us that a call was withdrawn, or that its time is up."""
        now, self._tidy_at = time.monotonic(), math.inf
        for call, deadline, _ in list(self._waiting.values()):
            if not call.is_waiting():
                self._stop_waiting(call.thread)
            elif now >= deadline or self._undelivered:
                self._attempt(call, deadline)
            else:
                self._tidy_by(deadline)
        for admitted in list(self._undelivered):
            if now >= admitted.expires:
                self._undelivered.remove(admitted)
                _reset(admitted.connection)
            else:
                self._tidy_by(admitted.expires)


def _would_block(listener: socket.socket) -> bool:
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    # On a socket that does not listen, `accept` fails at once.
    return not poller.poll(0) and bool(listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))


def _deadline_of(listener: socket.socket) -> float:
    """Return when the kernel's own `accept` would give up."""
    if not os.get_blocking(listener.fileno()):
        return time.monotonic()
    option = listener.getsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TIME.size)
    seconds, microseconds = _TIME.unpack(option)
    return time.monotonic() + (float(seconds + microseconds / 1e6) or math.inf)


def _accept(listener: socket.socket) -> tuple[socket.socket, bytes]:
    """Return the peer's address as the kernel wrote it, to be passed on."""
    address, length = ctypes.create_string_buffer(_ADDRESS_BYTES), ctypes.c_uint(_ADDRESS_BYTES)
    accepted = libc(
        "accept4", listener.fileno(), address, ctypes.byref(length), socket.SOCK_CLOEXEC
    )
    return socket.socket(fileno=accepted), address.raw[: length.value]


def _reset(connection: socket.socket) -> None:
    with connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
