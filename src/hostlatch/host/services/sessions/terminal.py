"""A pseudo-terminal: takes a command's input, and keeps its output at its followers' pace."""

import asyncio
import os
import re
import termios
from contextlib import suppress
from typing import Annotated, NamedTuple

from msgspec import Meta

from hostlatch.host.services.sessions.scrollback import STALL_SECONDS, Scrollback
from hostlatch.host.wire import RemoteError

MAX_PENDING_INPUT = 4 * 1024 * 1024
_READ_BYTES = 64 * 1024
# More than the kernel buffers, and so all that a finished command can have left behind.
_DRAIN_BYTES = 256 * 1024
# In line mode the kernel drops what a line holds beyond 1,024 bytes (macOS) or 4,096 (Linux).
_LINE_BYTES = 1000
_END_OF_TEXT = b"\x04"
_LINE_ENDS = b"\n\r\x03\x04\x15"  # Ctrl-C and Ctrl-U leave an empty line too.
_INPUT_FLAGS, _OUTPUT_FLAGS, _LOCAL_FLAGS = 0, 1, 3
_IUTF8 = 0x4000  # Makes Backspace erase a whole character. termios names it from Python 3.13.

Cells = Annotated[int, Meta(ge=2, le=2000)]


class Size(NamedTuple):
    columns: int
    rows: int


class Terminal:
    """A `plain` one suits scripts: it leaves line ends alone, and takes lines of any length."""

    def __init__(self, size: Size, *, plain: bool) -> None:
        self.plain = plain
        self.output = Scrollback(self._resume)
        self._loop = asyncio.get_running_loop()
        self._ours, self.theirs = os.openpty()
        os.set_blocking(self._ours, False)
        modes = termios.tcgetattr(self.theirs)
        modes[_INPUT_FLAGS] |= _IUTF8
        if plain:
            modes[_OUTPUT_FLAGS] &= ~termios.OPOST
        termios.tcsetattr(self.theirs, termios.TCSANOW, modes)
        self._input = bytearray()
        self._line_length = 0
        self._paused: asyncio.TimerHandle | None = None
        self._closed = False
        self._size = Size(0, 0)
        self.resize(size)
        self._loop.add_reader(self._ours, self._on_readable)

    def write(self, data: bytes) -> None:
        if len(self._input) + len(data) > MAX_PENDING_INPUT:
            raise RemoteError("session/input-full", "The command is not reading its input.")
        if self.plain and termios.tcgetattr(self._ours)[_LOCAL_FLAGS] & termios.ICANON:
            data = self._with_short_lines(data)
        was_waiting = bool(self._input)
        self._input += data
        if not was_waiting and not self._flush():
            self._loop.add_writer(self._ours, self._on_writable)

    def resize(self, size: Size) -> None:
        if size != self._size and not self._closed:
            self._size = size
            self._tell_size()
            self.output.note({"type": "size", **size._asdict()})

    def ask_for_redraw(self) -> None:
        """Full-screen programs redraw when the size changes, so change it for a moment."""
        self._tell_size(narrower_by=1)
        self._loop.call_later(0.1, self._tell_size)

    def foreground_group(self) -> int | None:
        with suppress(OSError):
            return os.tcgetpgrp(self._ours) or None
        return None

    def drain(self) -> None:
        self._read(_DRAIN_BYTES)

    def close(self) -> None:
        self._closed = True
        if self._paused:
            self._paused.cancel()
            self._paused = None
        self._loop.remove_reader(self._ours)
        self._loop.remove_writer(self._ours)
        os.close(self._ours)
        os.close(self.theirs)
        self.output.close()

    def _tell_size(self, narrower_by: int = 0) -> None:
        if not self._closed:
            termios.tcsetwinsize(self._ours, (self._size.rows, self._size.columns - narrower_by))

    def _on_readable(self) -> None:
        self._read(_READ_BYTES)
        if self.output.is_full:
            self._loop.remove_reader(self._ours)
            self._paused = self._loop.call_later(STALL_SECONDS, self.output.pass_stalled)

    def _resume(self) -> None:
        if self._paused and not self.output.is_full:
            self._paused.cancel()
            self._paused = None
            self._loop.add_reader(self._ours, self._on_readable)

    def _read(self, limit: int) -> None:
        chunk = bytearray()
        with suppress(OSError):
            while len(chunk) < limit and (piece := os.read(self._ours, _READ_BYTES)):
                chunk += piece
        self.output.write(bytes(chunk))

    def _with_short_lines(self, data: bytes) -> bytes:
        """Ctrl-D in the middle of a line hands it over so far, and adds nothing to it."""
        pieces = []
        for piece in re.findall(b"[%s]+|[^%s]{1,%d}" % (_LINE_ENDS, _LINE_ENDS, _LINE_BYTES), data):
            if piece[0] in _LINE_ENDS:
                self._line_length = 0
            elif self._line_length + len(piece) > _LINE_BYTES:
                pieces.append(_END_OF_TEXT)
                self._line_length = len(piece)
            else:
                self._line_length += len(piece)
            pieces.append(piece)
        return b"".join(pieces)

    def _on_writable(self) -> None:
        if self._flush():
            self._loop.remove_writer(self._ours)

    def _flush(self) -> bool:
        """Return whether all input has been taken."""
        with suppress(BlockingIOError):
            del self._input[: os.write(self._ours, self._input)]
        return not self._input
