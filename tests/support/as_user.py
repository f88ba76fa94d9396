"""`python as_user.py COMMAND...` runs COMMAND as an ordinary user, even when the tests are root.

In a mount namespace of its own, that user then finds what a desktop gives its users: a Python
that they can read, and a usable /dev/net/tun.
"""

import ctypes
import os
import stat
import sys
from pathlib import Path

USER = 65534
NEW_MOUNTS, BIND, RECURSIVE, PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


def as_user(folder):
    """Give `folder` to the user, and return the words to put before a command."""
    if os.geteuid() != 0:
        return []
    for path in (folder, *folder.rglob("*")):
        os.chown(path, USER, USER)
    return [sys.executable, __file__]


def libc(function, *arguments):
    status = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    assert status == 0, (function, os.strerror(ctypes.get_errno()))


def cover(folder):
    libc("mount", b"tmpfs", bytes(folder), b"tmpfs", 0, b"mode=755")


def make_reachable(folders):
    opened = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, descriptor in opened.items():
        for ancestor in reversed(folder.parents):
            if ancestor.exists() and not ancestor.stat().st_mode & stat.S_IXOTH:
                cover(ancestor)
        if not folder.exists():
            folder.mkdir(parents=True)
            libc("mount", b"/proc/self/fd/%d" % descriptor, bytes(folder), None, BIND, None)


if __name__ == "__main__":
    libc("unshare", NEW_MOUNTS)
    libc("mount", None, b"/", None, RECURSIVE | PRIVATE, None)
    os.umask(0)
    cover(Path("/dev/net"))
    os.mknod("/dev/net/tun", stat.S_IFCHR | 0o666, os.makedev(10, 200))
    os.umask(0o022)
    make_reachable({Path(sys.base_prefix), Path(sys.prefix), Path(__file__).resolve().parents[2]})
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
    os.execvp(sys.argv[1], sys.argv[1:])
