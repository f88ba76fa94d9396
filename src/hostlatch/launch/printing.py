"""Links and cookies go to stdout, and notes to stderr. A closed stream stops nothing."""

import os
import sys
from contextlib import suppress
from typing import TextIO

from hostlatch.errors import HostlatchError
from hostlatch.system.files import make_stream_private


def print_secret(text: str) -> None:
    """Raise HostlatchError if it cannot be written, or if other users could read it."""
    try:
        if sys.stdout is not None and make_stream_private(sys.stdout):
            say("the output goes to a file that others could read. Now only its owner can.")
    except OSError as error:
        raise HostlatchError(
            "The output goes to a file that others can read, and that cannot be changed "
            f"({error.strerror}), so no login is written there. Use `hostlatch url` in a terminal."
        ) from None
    try:
        _write_line(sys.stdout, text)
    except OSError as error:
        raise HostlatchError(f"Cannot write to the output: {error.strerror}.") from None


def say(note: str) -> None:
    with suppress(OSError):
        _write_line(sys.stderr, f"hostlatch: {note}")


def _write_line(stream: TextIO | None, text: str) -> None:
    if stream is None or getattr(stream, "closed", False):
        return
    try:
        stream.write(f"{text}\n")
        stream.flush()
    except BrokenPipeError:
        # The text is still in the buffer, and Python would fail on it again at exit.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
