"""The control channel's transport: a named pipe, and a file by which it is found."""

import _winapi
import sys
import time
from contextlib import ExitStack
from multiprocessing import connection
from pathlib import Path

from hostlatch.system.files import create_private
from hostlatch.system.windows import security

assert sys.platform == "win32"

SUFFIX = ".pipe"
_BUFFER_BYTES = 64 * 1024
_REJECT_REMOTE_CLIENTS = 0x8
_MESSAGES = _winapi.PIPE_TYPE_MESSAGE | _winapi.PIPE_READMODE_MESSAGE
# SECURITY_SQOS_PRESENT with SECURITY_ANONYMOUS: the pipe's server cannot act as its client.
_NO_IMPERSONATION = 0x100000
_BUSY_SECONDS = 0.005


class Connection:
    def __init__(self, handle: int) -> None:
        self._pipe: connection.PipeConnection[bytes, bytes] = connection.PipeConnection(handle)

    def send(self, line: bytes) -> None:
        self._pipe.send_bytes(line + b"\n")  # An empty message would read as the end.

    def receive(self, limit: int, seconds: float) -> bytes:
        if not self._pipe.poll(seconds):
            raise TimeoutError
        try:
            line = self._pipe.recv_bytes(limit + 1)
        except EOFError:
            raise ConnectionResetError from None
        return line[:-1]

    def close(self) -> None:
        self._pipe.close()


def connect(entry: Path, seconds: float) -> Connection:
    handle = _open(_pipe_name(entry), seconds)
    with ExitStack() as on_failure:
        on_failure.callback(_winapi.CloseHandle, handle)
        # Pipes share one name space, so anyone can take the name that a killed process left.
        if security.access_to(handle).owner != security.current_user():
            raise ConnectionRefusedError
        _winapi.SetNamedPipeHandleState(handle, _winapi.PIPE_READMODE_MESSAGE, None, None)
        on_failure.pop_all()
    return Connection(handle)


class Listener:
    """One instance of the pipe is always waiting, so its name is never free for another user."""

    def __init__(self, entry: Path) -> None:
        self._entry = entry
        self._waiting = self._new_instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
        self.restore()

    def restore(self) -> None:
        """Make the entry again, after it was deleted."""
        create_private(self._entry).close()

    def accept(self, seconds: float) -> Connection | None:
        if not self._has_client(seconds):
            return None
        connected, self._waiting = self._waiting, self._new_instance()
        return Connection(connected)

    def close(self) -> None:
        _winapi.CloseHandle(self._waiting)

    def _has_client(self, seconds: float) -> bool:
        try:
            pending = _winapi.ConnectNamedPipe(self._waiting, overlapped=True)
        except BrokenPipeError:  # One came and left, and this instance is used up.
            return True
        _winapi.WaitForSingleObject(pending.event, int(seconds * 1000))
        pending.cancel()
        return pending.GetOverlappedResult(True)[1] == 0

    def _new_instance(self, flags: int = 0) -> int:
        return _winapi.CreateNamedPipe(
            _pipe_name(self._entry),
            _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags,
            _MESSAGES | _REJECT_REMOTE_CLIENTS,
            _winapi.PIPE_UNLIMITED_INSTANCES,
            _BUFFER_BYTES,
            _BUFFER_BYTES,
            0,
            security.owner_only(),
        )


def _pipe_name(entry: Path) -> str:
    return rf"\\.\pipe\hostlatch-{entry.stem}"


def _open(name: str, seconds: float) -> int:
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    flags = _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
    deadline = time.monotonic() + seconds
    while True:
        try:
            return _winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_BUSY_SECONDS)
