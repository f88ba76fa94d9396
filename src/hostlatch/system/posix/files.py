"""Privacy by permission bits."""

import fcntl
import os
import shlex
import stat
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

assert sys.platform != "win32"

_GROUP_AND_OTHERS = 0o077


def create_file(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)


def create_folder(path: Path) -> None:
    path.mkdir(mode=0o700)


def is_own_private_folder(path: Path) -> bool:
    status = path.lstat()
    is_own = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return is_own and not status.st_mode & _GROUP_AND_OTHERS


def is_shared(descriptor: int) -> bool:
    return bool(os.fstat(descriptor).st_mode & _GROUP_AND_OTHERS)


def restrict(descriptor: int) -> None:
    os.fchmod(descriptor, os.fstat(descriptor).st_mode & stat.S_IRWXU)


def command_to_restrict(descriptor: int, path: Path) -> str:
    return f"chmod 600 {shlex.quote(str(path))}"


def open_to_read(path: Path) -> BinaryIO:
    # O_NONBLOCK, or a FIFO in the file's place would hang the process.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def replace(draft: Path, path: Path) -> None:
    """Rename, so that it lasts through a power cut."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def take_turn(folder: Path, until: ExitStack) -> bool:
    """Keep this machine's other writers out of `folder`. Return False if one is in there."""
    with ExitStack() as attempt:
        descriptor = os.open(folder, os.O_RDONLY)
        attempt.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        # A child that was forked meanwhile shares the lock, so closing alone would not free it.
        attempt.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        until.enter_context(attempt.pop_all())
        return True
