"""Files and folders that belong to their owner alone."""

import errno
import os
import stat
import sys
from pathlib import Path
from typing import IO, Any, BinaryIO

from hostlatch.errors import HostlatchError

if sys.platform == "win32":
    from hostlatch.system.windows import files as _native
else:
    from hostlatch.system.posix import files as _native

is_own_private_folder = _native.is_own_private_folder
open_to_read = _native.open_to_read
remove = _native.remove
replace = _native.replace
take_turn = _native.take_turn


def create_private(path: Path) -> BinaryIO:
    """Open a new file for writing. Raise FileExistsError if the name is taken."""
    return open(_native.create_file(path), "wb")


def make_private_folder(folder: Path) -> None:
    """Create `folder` and its missing parents."""
    if folder.is_dir():
        return
    if folder.parent != folder:  # A drive that does not exist is its own parent.
        make_private_folder(folder.parent)
    try:
        _native.create_folder(folder)
    except FileExistsError:
        if not folder.is_dir():
            raise


def require_private(file: BinaryIO, path: Path) -> None:
    if _native.is_shared(file.fileno()):
        fix = _native.command_to_restrict(file.fileno(), path)
        raise HostlatchError(f"{path} is open to other users. Run: {fix}")


def make_stream_private(stream: IO[Any] | None) -> bool:
    """If `stream` leads to a regular file that is open to others, close it to them.

    Return whether that was needed. Raise OSError if the file stays open to them.
    """
    try:
        descriptor = stream.fileno() if stream else -1
        is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
    except (AttributeError, OSError, ValueError):  # It is closed, or leads to no file.
        return False
    if not is_file or not _native.is_shared(descriptor):
        return False
    _native.restrict(descriptor)
    if _native.is_shared(descriptor):
        raise PermissionError(errno.EPERM, "Its file system keeps no permissions")
    return True
