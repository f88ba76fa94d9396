"""A seccomp filter that hands each `accept` to us, and the calls that it has stopped."""

import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

from hostlatch.wrap.linux import forgo_new_privileges, libc
from hostlatch.wrap.processes import read_proc, socket_at

if sys.platform != "linux":
    raise ImportError("needs Linux")


class _Abi(NamedTuple):
    audit_arch: int
    seccomp: int
    accept: int
    accept4: int


_ABIS = {
    "x86_64": _Abi(0xC000003E, seccomp=317, accept=43, accept4=288),
    "aarch64": _Abi(0xC00000B7, seccomp=277, accept=202, accept4=242),
}
# These have one number on every processor.
_IO_URING_CALLS, _PIDFD_OPEN, _PIDFD_GETFD = (425, 426, 427), 434, 438
_X32_CALLS = 0x40000000

# From linux/filter.h and linux/seccomp.h.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_FIELD, _ARCH_FIELD = 0, 4
_ALLOW, _NOTIFY, _KILL, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x80000000, 0x50000 | errno.ENOSYS
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER = 1, 4, 8
_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE, _ADD_AND_RETURN = 1, 2
_INSTRUCTION = struct.Struct("=HBBI")
# The arguments that are C ints fill the lower half of their 64 bits.
_NOTIFICATION = struct.Struct("=QI4x i12x i4xQQi4x16x")
_RESPONSE = struct.Struct("=QqiI")
_ADDITION = struct.Struct("=QIIII")
_ID, _LENGTH = struct.Struct("=Q"), struct.Struct("=i")


def program(machine: str) -> bytes:
    abi = _ABIS[machine]
    steps = [
        # Another ABI has other numbers for the same calls, so it may make none.
        (_LOAD, 0, 0, _ARCH_FIELD),
        (_IF_EQUAL, 1, 0, abi.audit_arch),
        (_RETURN, 0, 0, _KILL),
        (_LOAD, 0, 0, _NUMBER_FIELD),
    ]
    rules = [
        (_IF_AT_LEAST, _X32_CALLS, _NO_SUCH_CALL),
        # A ring accepts without a system call. Programs do without one when the kernel has none.
        *((_IF_EQUAL, number, _NO_SUCH_CALL) for number in _IO_URING_CALLS),
        (_IF_EQUAL, abi.accept, _NOTIFY),
        (_IF_EQUAL, abi.accept4, _NOTIFY),
    ]
    for test, number, verdict in rules:
        steps += [(test, 0, 1, number), (_RETURN, 0, 0, verdict)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(_INSTRUCTION.pack(*step) for step in steps)


class Filter:
    """Binds the calling thread and all that it starts, for good.

    Once this process has gone, their every `accept` fails with ENOSYS.
    """

    def __init__(self) -> None:
        machine = os.uname().machine
        if machine not in _ABIS or sys.maxsize < 2**32:
            raise OSError(errno.ENOSYS, "it needs 64-bit Python on x86-64 or aarch64")
        self._abi = _ABIS[machine]
        code = ctypes.create_string_buffer(instructions := program(machine))
        header = struct.pack("HP", len(instructions) // _INSTRUCTION.size, ctypes.addressof(code))
        forgo_new_privileges()
        flags = _NEW_LISTENER | _KEEP_SPECULATION
        self.descriptor = libc("syscall", self._abi.seccomp, _SET_FILTER, flags, header)

    def can_return_descriptors(self) -> bool:
        """A kernel that knows the flag gets as far as missing the call."""
        try:
            Call(self.descriptor, 0, 0, 0, 0, 0, 0).succeed(self.descriptor)
        except OSError as error:
            return error.errno == errno.ENOENT
        return False

    def receive(self) -> "Call | None":
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, notification)
        except (FileNotFoundError, InterruptedError):  # A signal has withdrawn the call.
            return None
        call_id, thread, number, *arguments, flags = _NOTIFICATION.unpack(notification)
        flags = flags if number == self._abi.accept4 else 0
        return Call._make([self.descriptor, call_id, thread, *arguments, flags])


class Call(NamedTuple):
    """A thread that waits in `accept`. A signal can take it out of there at any moment."""

    channel: int
    id: int
    thread: int
    listener: int
    address_pointer: int
    length_pointer: int
    flags: int

    def is_waiting(self) -> bool:
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.channel, _IS_VALID, _ID.pack(self.id))
            return True
        return False

    def write_address(self, address: bytes) -> None:
        if not self.address_pointer:
            return
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDWR)
        try:
            (room,) = _LENGTH.unpack(os.pread(memory, _LENGTH.size, self.length_pointer))
            length, fitting = _LENGTH.pack(len(address)), address[: max(room, 0)]
            # Checked last of all: the memory is ours to write only while the thread waits.
            if self.is_waiting():
                os.pwrite(memory, fitting, self.address_pointer)
                os.pwrite(memory, length, self.length_pointer)
        except (OSError, OverflowError, struct.error):
            raise OSError(errno.EFAULT, "bad address") from None
        finally:
            os.close(memory)

    def succeed(self, connection: int) -> None:
        flags = self.flags & socket.SOCK_CLOEXEC
        addition = _ADDITION.pack(self.id, _ADD_AND_RETURN, connection, 0, flags)
        fcntl.ioctl(self.channel, _ADD_DESCRIPTOR, addition)

    def fail(self, number: int) -> None:
        self._respond(-number, 0)

    def leave_to_kernel(self) -> None:
        self._respond(0, _CONTINUE)

    def _respond(self, error: int, flags: int) -> None:
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.channel, _SEND, _RESPONSE.pack(self.id, 0, error, flags))


def copy_socket(thread: int, descriptor: int) -> socket.socket:
    """Return our own handle on a socket of another process."""
    process = _open_process_of(thread)
    try:
        copy = libc("syscall", _PIDFD_GETFD, process, descriptor, 0)
    finally:
        os.close(process)
    # A thread can have descriptors of its own, and the copy came from the first thread's.
    if socket_at(thread, descriptor) != os.fstat(copy).st_ino:
        os.close(copy)
        raise OSError(errno.ENOTSOCK, "not a socket")
    return socket.socket(fileno=copy)


def _open_process_of(thread: int) -> int:
    with suppress(OSError):  # This works for a process's first thread only.
        return libc("syscall", _PIDFD_OPEN, thread, 0)
    (process,) = re.findall(rb"\nTgid:\s+(\d+)", read_proc(f"{thread}/status"))
    return libc("syscall", _PIDFD_OPEN, int(process), 0)
