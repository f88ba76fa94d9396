"""Privacy by access lists, and patience with whoever has a file open."""

import _winapi
import msvcrt
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeVar

from hostlatch.system.windows import api, security

assert sys.platform == "win32"

T = TypeVar("T")

_PATIENCE_SECONDS = 3.0
_RETRY_SECONDS = 0.002
_READ_CONTROL, _WRITE_DAC = 0x20000, 0x40000
_SHARE_READ, _SHARE_ALL = 0x1, 0x7
_CREATE_NEW = 1
_MAY_BE_A_FOLDER, _DO_NOT_FOLLOW_LINKS = 0x2000000, 0x200000
_REPLACE_EXISTING, _WRITE_THROUGH = 0x1, 0x8


def create_file(path: Path) -> int:
    how = (_winapi.GENERIC_WRITE, _SHARE_READ, security.owner_only(), _CREATE_NEW, 0, None)
    handle = _patiently(lambda: api.CreateFile(str(path), *how))
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def create_folder(path: Path) -> None:
    api.CreateDirectory(str(path), security.owner_only())


def is_own_private_folder(path: Path) -> bool:
    flags = _MAY_BE_A_FOLDER | _DO_NOT_FOLLOW_LINKS
    how = (_READ_CONTROL, _SHARE_ALL, None, _winapi.OPEN_EXISTING, flags, None)
    with security.closing(api.CreateFile(str(path), *how)) as handle:
        access = security.access_to(handle)
    return path.is_dir() and not security.others_among(access.owner, *access.allowed)


def is_shared(descriptor: int) -> bool:
    return bool(_other_users(descriptor))


def restrict(descriptor: int) -> None:
    opened = msvcrt.get_osfhandle(descriptor)
    with security.closing(api.ReOpenFile(opened, _WRITE_DAC, _SHARE_ALL, 0)) as handle:
        security.restrict(handle)


def command_to_restrict(descriptor: int, path: Path) -> str:
    others = " ".join(f"*{user}" for user in _other_users(descriptor))
    return f'icacls "{path}" /inheritance:r /grant:r *{security.current_user()}:F /remove {others}'


def open_to_read(path: Path) -> BinaryIO:
    return _patiently(lambda: open(path, "rb"))


def remove(path: Path) -> None:
    _patiently(lambda: path.unlink(missing_ok=True))


def replace(draft: Path, path: Path) -> None:
    """Rename, so that it lasts through a power cut."""
    _patiently(lambda: api.MoveFileEx(str(draft), str(path), _REPLACE_EXISTING | _WRITE_THROUGH))


def take_turn(folder: Path, until: ExitStack) -> bool:
    """No turns are needed here: a writer keeps its lock open, so nobody can delete it."""
    return True


def _other_users(descriptor: int) -> list[str]:
    return security.others_among(*security.access_to(msvcrt.get_osfhandle(descriptor)).allowed)


def _patiently(action: Callable[[], T]) -> T:
    """A reader, a virus scanner or a rename denies access to a file for a moment."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)
