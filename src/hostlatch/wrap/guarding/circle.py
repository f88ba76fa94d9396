"""The processes that may connect: the wrapper, the tool's own, and guests of `hostlatch exec`.

The kernel names a connection's other socket, but not who holds it. So we look through the
descriptors of these processes, and never at the rest of the machine.
"""

import os
import sys
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from hostlatch.wrap.processes import descendants, read_proc, socket_at, sockets_of

if sys.platform != "linux":
    raise ImportError("needs Linux")

_MAX_SEEN = 50_000
_RECENT_HOLDERS = 8
# A new socket gets the lowest free number, which is seldom far from the last one.
_NEARBY = (0, 1, 2, -1, -2, 3, 4, -3, -4, 5, 6, 7, 8)


class _Process(NamedTuple):
    """A pid is used again, but not with the same time of birth."""

    pid: int
    born: int


class _Place(NamedTuple):
    pid: int
    descriptor: int


class Hints:
    """A pipe on which the wrapper names each descriptor that it is about to connect."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def give(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            os.write(self._pipe, array("i", [descriptor]))

    def take(self) -> Sequence[int]:
        with suppress(BlockingIOError):
            return array("i", os.read(self._pipe, 65536))
        return []


class Circle:
    def __init__(self, wrapper: int, hints: Hints) -> None:
        self._keeper = os.getpid()
        # Not its descendants: the user's browser is one.
        self._wrapper = _identify(wrapper)[0]
        self._guests: frozenset[_Process] = frozenset()
        # These only say where to look first. What is found there is checked in full.
        self._hints = hints
        self._recent: dict[int, int] = {}
        self._seen: dict[int, _Place] = {}

    def invite(self, pid: int) -> None:
        """Admit a process and its descendants for as long as it lives."""
        self._guests = frozenset([*filter(_is_alive, self._guests), _identify(pid)[0]])

    def holds(self, inode: int) -> bool:
        for place in self._likely_places(inode):
            # The second look shows that the pid did not change hands during the check.
            if socket_at(*place) == inode and self._has(place.pid) and socket_at(*place) == inode:
                self._recent.pop(place.pid, None)
                self._recent[place.pid] = place.descriptor
                if len(self._recent) > _RECENT_HOLDERS:
                    del self._recent[next(iter(self._recent))]
                return True
        return False

    def _likely_places(self, inode: int) -> Iterator[_Place]:
        if len(self._seen) > _MAX_SEEN:
            self._seen.clear()
        for descriptor in self._hints.take():
            if hinted := socket_at(self._wrapper.pid, descriptor):
                self._seen[hinted] = _Place(self._wrapper.pid, descriptor)
        if place := self._seen.pop(inode, None):
            yield place
        for pid, descriptor in reversed(self._recent.items()):
            yield from (_Place(pid, descriptor + step) for step in _NEARBY)
        # Twice, since a process that ends during one search can hide others from it.
        for pid in chain(self._members(), self._members()):
            # All its sockets are noted, so that a burst of connections costs one search.
            self._seen |= {held: _Place(pid, number) for held, number in sockets_of(pid).items()}
            if place := self._seen.pop(inode, None):
                yield place

    def _members(self) -> Iterator[int]:
        for guest in filter(_is_alive, self._guests):
            yield guest.pid
            yield from descendants(guest.pid)
        yield from descendants(self._keeper)
        yield self._wrapper.pid

    def _has(self, pid: int) -> bool:
        try:
            process, parent = _identify(pid)
            if process == self._wrapper:
                return True
            while process not in self._guests and parent != self._keeper:
                process, parent = _identify(parent)
        except OSError:  # The line has run out above the first process, or it has just changed.
            return False
        return True


def _identify(pid: int) -> tuple[_Process, int]:
    """Return a process and its parent's pid."""
    # The name, in brackets, may itself hold anything.
    fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
    return _Process(pid, born=int(fields[19])), int(fields[1])


def _is_alive(process: _Process) -> bool:
    try:
        return _identify(process.pid)[0] == process
    except OSError:
        return False
