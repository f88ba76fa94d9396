"""Process trees: who is in one, which sockets they hold, and how to end them."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

KILL_AFTER_SECONDS: float = 1.0
# With these files, a tree is read without looking at any other process.
PROC_LISTS_CHILDREN: bool = os.path.exists("/proc/thread-self/children")
_INIT = 1


def descendants(ancestor: int, job: int | None = None) -> Iterator[int]:
    """Parents come first. Where nobody can adopt orphans, those of the group `job` count too."""
    children_of = _children_in_proc if PROC_LISTS_CHILDREN else _children_by_ps(ancestor, job)
    found = list(children_of(ancestor))
    for pid in found:
        yield pid
        found += children_of(pid)


def sockets_of(pid: int) -> dict[int, int]:
    """Return the descriptor of each socket that a process holds, by the socket's inode."""
    found = {}
    with suppress(OSError):  # It has ended, or it is not ours to look at.
        folder = os.open(f"/proc/{pid}/fd", os.O_RDONLY)
        try:
            for name in os.listdir(folder):
                if inode := _socket_behind(name, folder):
                    found[inode] = int(name)
        finally:
            os.close(folder)
    return found


def socket_at(pid: int, descriptor: int) -> int | None:
    """Return the inode of the socket that a process holds as `descriptor`."""
    return _socket_behind(f"/proc/{pid}/fd/{descriptor}")


def read_proc(path: str) -> bytes:
    with open(f"/proc/{path}", "rb", buffering=0) as file:
        return file.readall()


def send_signal(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False


def group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def end_all(find: Callable[[], Iterable[int]]) -> None:
    """Ask the processes that `find` gives to end, and kill those that do not."""
    started = time.monotonic()
    number: int = signal.SIGTERM
    while time.monotonic() < started + 5 * KILL_AFTER_SECONDS:
        reap()
        if not [pid for pid in list(find()) if send_signal(pid, number)]:
            return
        time.sleep(0.02)
        number = signal.SIGKILL if time.monotonic() > started + KILL_AFTER_SECONDS else 0


def reap() -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _socket_behind(link: str, folder: int | None = None) -> int | None:
    try:
        target = os.readlink(link, dir_fd=folder)
    except OSError:
        return None
    return int(target[len("socket:[") : -1]) if target.startswith("socket:[") else None


def _children_in_proc(pid: int) -> Iterable[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += map(int, read_proc(f"{pid}/task/{thread}/children").split())
    return children


def _children_by_ps(ancestor: int, job: int | None) -> Callable[[int], Iterable[int]]:
    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as ps:
        table = ps.communicate()[0]
    children = defaultdict(list)
    for row in table.splitlines():
        pid, parent, group = map(int, row.split())
        if pid not in (ps.pid, job):
            children[ancestor if (parent, group) == (_INIT, job) else parent].append(pid)
    return children.__getitem__
