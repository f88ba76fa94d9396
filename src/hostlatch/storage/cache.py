"""A file's parsed content, kept for as long as the file provably has not changed."""

import os
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# Timestamps are coarse, so a file this young could change again and keep them.
_SETTLED_AFTER_NS = 2_000_000_000

_Stamp = tuple[int, int, int, int]


class FileCache(Generic[T]):
    def __init__(self, path: str, load: Callable[[], T]) -> None:
        self._path = path
        self._load = load
        self._kept: tuple[_Stamp, T] | None = None

    def get(self) -> T:
        """Cost one `stat` if nothing changed. Raise OSError if the file is gone."""
        status = os.stat(self._path)
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        kept = self._kept
        if kept is not None and kept[0] == stamp:
            return kept[1]
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_AFTER_NS
        value = self._load()
        self._kept = (stamp, value) if settled else None
        return value
