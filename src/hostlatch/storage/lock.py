"""The writers' lock, shared with dsh: an exclusively created `<file>.lock` that holds a PID."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.system import files
from hostlatch.system.processes import is_alive

WAIT_SECONDS = 20.0
# A PID that is unknown here may be that of a writer in a container, or on another machine that
# shares the home. So only a lock that outlasts any write is taken to be abandoned.
ABANDONED_SECONDS = 2.0
_POLL_SECONDS = 0.005
_PID = re.compile(rb"[1-9][0-9]{0,8}\s*")

_Identity = tuple[int, int, bytes]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """If `path` is a link, lock beside the real file for other homes, and beside it for dsh."""
    real = Path(os.path.realpath(path))
    locks = [_Lock(real), _Lock(path)] if path.is_symlink() else [_Lock(real)]
    with ExitStack() as held:
        # Our own writers take turns first, or two could both break one abandoned lock.
        _wait_until(partial(files.take_turn, real.parent, held), locks[0].path)
        for lock in locks:
            _wait_until(partial(lock.try_take, held), lock.path)
        yield


class _Lock:
    def __init__(self, guarded: Path) -> None:
        self.path = guarded.with_name(f"{guarded.name}.lock")
        self._first_seen: dict[_Identity, float] = {}

    def try_take(self, until: ExitStack) -> bool:
        try:
            file = files.create_private(self.path)
        except FileExistsError:
            with suppress(FileNotFoundError):
                self._break_if_abandoned()
            return False
        until.callback(files.remove, self.path)
        until.enter_context(file)
        os.write(file.fileno(), b"%d\n" % os.getpid())
        return True

    def _break_if_abandoned(self) -> None:
        identity, now = self._identity(), time.monotonic()
        is_old = now - self._first_seen.setdefault(identity, now) > ABANDONED_SECONDS
        # A holder that unlocked and exited since the read looks dead, hence the second look.
        if is_old and not _is_another_live_process(identity[-1]) and self._identity() == identity:
            files.remove(self.path)

    def _identity(self) -> _Identity:
        with files.open_to_read(self.path) as file:
            status = os.fstat(file.fileno())
            return status.st_ino, status.st_mtime_ns, file.read(32)


def _wait_until(acquired: Callable[[], bool], lock: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not acquired():
        if time.monotonic() > deadline:
            raise HostlatchError(
                f"Another process has held {lock} for {WAIT_SECONDS:.0f} s. "
                "Stop the process whose PID it holds, or delete it if that is not a writer."
            )
        time.sleep(_POLL_SECONDS)


def _is_another_live_process(holder: bytes) -> bool:
    return bool(_PID.fullmatch(holder)) and int(holder) != os.getpid() and is_alive(int(holder))
