"""A pseudo-terminal, so that commands print line by line and can prompt for input."""

import asyncio
import os
import re
import termios
from contextlib import suppress

from hostlatch.host.wire import RemoteError

MAX_PENDING_INPUT = 4 * 1024 * 1024
_READ_BYTES = 64 * 1024
# More than the kernel buffers, and so all that a finished command can have left behind.
_DRAIN_BYTES = 256 * 1024
# In line mode the kernel drops what a line holds beyond 1,024 bytes (macOS) or 4,096 (Linux).
_LINE_BYTES = 1000
_END_OF_TEXT = b"\x04"
_ROWS, _COLUMNS = 40, 120
_OUTPUT_FLAGS, _LOCAL_FLAGS = 1, 3


class Terminal:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ours, self.theirs = os.openpty()
        os.set_blocking(self._ours, False)
        modes = termios.tcgetattr(self.theirs)
        modes[_OUTPUT_FLAGS] &= ~termios.OPOST  # Keep "\n" as it is.
        termios.tcsetattr(self.theirs, termios.TCSANOW, modes)
        termios.tcsetwinsize(self.theirs, (_ROWS, _COLUMNS))
        self._readable = asyncio.Event()
        self._left_to_drain: int | None = None
        self._input = bytearray()
        self._line_length = 0

    async def read(self) -> bytes:
        """Return b"" once `finish` was called and the output is drained."""
        while self._left_to_drain is None:
            self._readable.clear()
            self._loop.add_reader(self._ours, self._readable.set)
            try:
                await self._readable.wait()
            finally:
                self._loop.remove_reader(self._ours)
            if chunk := self._read_available():
                return chunk
        chunk = self._read_available() if self._left_to_drain > 0 else b""
        self._left_to_drain -= len(chunk)
        return chunk

    def finish(self) -> None:
        self._left_to_drain = _DRAIN_BYTES
        self._readable.set()

    def write(self, data: bytes) -> None:
        if len(self._input) + len(data) > MAX_PENDING_INPUT:
            raise RemoteError("session/input-full", "The command is not reading its input.")
        if termios.tcgetattr(self.theirs)[_LOCAL_FLAGS] & termios.ICANON:
            data = self._with_short_lines(data)
        self._input += data
        self._flush()

    def foreground_group(self) -> int | None:
        with suppress(OSError):
            return os.tcgetpgrp(self._ours) or None
        return None

    def close(self) -> None:
        self._loop.remove_writer(self._ours)
        os.close(self._ours)
        os.close(self.theirs)

    def _read_available(self) -> bytes:
        chunk = bytearray()
        with suppress(OSError):
            while len(chunk) < _READ_BYTES and (piece := os.read(self._ours, _READ_BYTES)):
                chunk += piece
        return bytes(chunk)

    def _with_short_lines(self, data: bytes) -> bytes:
        """Ctrl-D in the middle of a line hands it over so far, and adds nothing to it."""
        pieces = []
        for piece in re.findall(rb"[\n\r\x04]+|[^\n\r\x04]{1,%d}" % _LINE_BYTES, data):
            if piece[0] in b"\n\r\x04":
                self._line_length = 0
            elif self._line_length + len(piece) > _LINE_BYTES:
                pieces.append(_END_OF_TEXT)
                self._line_length = len(piece)
            else:
                self._line_length += len(piece)
            pieces.append(piece)
        return b"".join(pieces)

    def _flush(self) -> None:
        with suppress(BlockingIOError):
            del self._input[: os.write(self._ours, self._input)]
        if self._input:
            self._loop.add_writer(self._ours, self._flush)
        else:
            self._loop.remove_writer(self._ours)
