"""The writers' lock, shared with dsh: an exclusively created `<file>.lock` that holds a PID."""

import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hostlatch.errors import HostlatchError

WAIT_SECONDS = 20.0
# A live writer fills in its PID at once, so a lock that stays empty was abandoned.
EMPTY_LOCK_SECONDS = 3.0
_POLL_SECONDS = 0.005


@contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = path.with_name(f"{path.name}.lock")
    with ExitStack() as cleanup:
        # Our own writers queue on the folder first, or two could both break one stale lock.
        folder = os.open(path.parent, os.O_RDONLY)
        cleanup.callback(os.close, folder)
        _wait_until(lambda: _try_flock(folder), lock)

        claim = _Claim(lock)
        _wait_until(claim.try_create, lock)
        cleanup.callback(lock.unlink, missing_ok=True)
        with open(claim.descriptor, "w") as file:
            file.write(f"{os.getpid()}\n")
        yield


def _wait_until(acquired: Callable[[], bool], lock: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not acquired():
        if time.monotonic() > deadline:
            raise HostlatchError(
                f"Another process has held {lock} for {WAIT_SECONDS:.0f} s. "
                "Stop the process whose PID it holds, or delete it if that is not a writer."
            )
        time.sleep(_POLL_SECONDS)


def _try_flock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Claim:
    descriptor: int

    def __init__(self, lock: Path) -> None:
        self._lock = lock
        self._first_seen: dict[tuple[int, int], float] = {}

    def try_create(self) -> bool:
        try:
            self.descriptor = os.open(self._lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            self._break_if_abandoned()
            return False
        return True

    def _break_if_abandoned(self) -> None:
        try:
            identity = self._identity()
            # A holder that unlocked and exited since the read looks dead, hence the second look.
            if self._is_abandoned(identity) and self._identity() == identity:
                self._lock.unlink()
        except FileNotFoundError:
            pass

    def _identity(self) -> tuple[int, int]:
        status = self._lock.stat()
        return status.st_ino, status.st_ctime_ns

    def _is_abandoned(self, identity: tuple[int, int]) -> bool:
        holder = self._lock.read_bytes()
        if re.fullmatch(rb"[1-9][0-9]{0,8}\s*", holder):
            return not _is_another_live_process(int(holder))
        now = time.monotonic()
        return now - self._first_seen.setdefault(identity, now) > EMPTY_LOCK_SECONDS


def _is_another_live_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return pid != os.getpid()
