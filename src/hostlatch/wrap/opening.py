"""Catches a tool's wishes for a browser, so that the wrapper can open it.

As the tool's descendant, a browser would be admitted to the tool's ports, with every page in it.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

_STAND_IN = Path(__file__).with_name("open-url")
_FOLDER, _PIPE, _USUAL_OPENER = "bin", "urls", "xdg-open"
# Copies of xdg-open, as in npm packages, call these. They are replaced only where they exist.
_OTHER_OPENERS = (
    "gio gnome-open gvfs-open kde-open kde-open5 exo-open mate-open dde-open enlightenment_open "
    "qtxdg-mat xdg-mime sensible-browser x-www-browser gnome-www-browser wslview"
)


def environment(scratch: Path) -> dict[str, str]:
    """Return the variables that send a process's wishes for a browser to the wrapper."""
    folder = scratch / _FOLDER
    path = os.pathsep.join([str(folder), *os.get_exec_path()])
    return {"BROWSER": str(folder / _USUAL_OPENER), "PATH": path}


class Wishes:
    """The URLs that the tool wants opened."""

    def __init__(self, scratch: Path) -> None:
        folder = scratch / _FOLDER
        (folder / "real").mkdir(parents=True)
        (folder / _USUAL_OPENER).symlink_to(_STAND_IN)
        for name in _OTHER_OPENERS.split():
            if real := shutil.which(name):
                (folder / name).symlink_to(_STAND_IN)
                (folder / "real" / name).symlink_to(os.path.abspath(real))
        os.mkfifo(folder / _PIPE, 0o600)
        self._pipe = os.open(folder / _PIPE, os.O_RDWR | os.O_NONBLOCK)

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, readable, unfinished = asyncio.get_running_loop(), asyncio.Event(), b""
        loop.add_reader(self._pipe, readable.set)
        try:
            while await readable.wait():
                readable.clear()
                with suppress(BlockingIOError):
                    *urls, unfinished = (unfinished + os.read(self._pipe, 65536)).split(b"\0")
                    for url in urls:
                        yield os.fsdecode(url)
        finally:
            loop.remove_reader(self._pipe)

    def close(self) -> None:
        os.close(self._pipe)
