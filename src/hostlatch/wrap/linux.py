"""Linux's system calls that Python has no function for."""

import ctypes
import os
from functools import cache

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 36, 38
_SIGKILL = 9


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def libc(function: str, *arguments: object) -> int:
    # `syscall` and `prctl` read whole registers, of which a C int fills only half.
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_library(), function)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    """Keep every descendant below this process, daemons too. It lasts through `exec`."""
    libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    libc("prctl", _SET_PARENT_DEATH_SIGNAL, _SIGKILL, 0, 0, 0)


def forgo_new_privileges() -> None:
    libc("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
