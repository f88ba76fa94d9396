"""Notices that Python files were edited, added or removed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


class Sources:
    def __init__(self, folder: str) -> None:
        self._seen = {folder: dict(_scan(folder))}

    def include(self, folders: list[str]) -> None:
        for folder in folders:
            if not any(Path(folder).is_relative_to(known) for known in self._seen):
                self._seen[folder] = dict(_scan(folder))

    def changed(self) -> list[str]:
        """Return the files that changed since the last call."""
        paths: list[str] = []
        for folder, before in self._seen.copy().items():
            now = self._seen[folder] = dict(_scan(folder))
            paths += sorted({path for path, _ in now.items() ^ before.items()})
        for path in paths:
            # Python would miss an edit that keeps the size and falls in the same second.
            with suppress(OSError):
                os.unlink(cache_from_source(path))
        return paths


def _scan(top: str) -> Iterator[tuple[str, tuple[int, int]]]:
    for folder, folders, files in os.walk(top):
        if "pyvenv.cfg" in files and folder != top:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SOURCE]
        for name in files:
            if name.endswith(".py") and name[0] != ".":
                path = os.path.join(folder, name)
                with suppress(OSError):  # An editor may be replacing it.
                    status = os.stat(path)
                    yield path, (status.st_mtime_ns, status.st_size)
