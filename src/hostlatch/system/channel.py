"""A channel that only its owner can use: one line goes in, and one line comes back.

Each listener has an entry in the runtime folder, named `PID-RANDOM`. That is a Unix socket, or
on Windows an empty file that stands for a named pipe.
"""

import os
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.system.files import remove
from hostlatch.system.processes import is_alive
from hostlatch.system.runtime_folder import prepared, runtime_folder, unusable

if sys.platform == "win32":
    from hostlatch.system.windows.channel import SUFFIX, Connection, Listener, connect
else:
    from hostlatch.system.posix.channel import SUFFIX, Connection, Listener, connect

_MAX_QUESTION_BYTES = 64 * 1024
_MAX_ANSWER_BYTES = 16 * 1024 * 1024
_QUESTION_SECONDS = 3.0
# How often a listener checks that it can still be found.
CHECK_SECONDS = 0.5

Answer = Callable[[bytes], bytes]


class GoneError(ConnectionError):
    """The process behind an endpoint has ended."""


@dataclass(frozen=True)
class Endpoint:
    pid: int
    address: str

    def ask(self, line: bytes, seconds: float) -> bytes:
        """Raise GoneError if nobody listens, and another OSError if no answer comes."""
        try:
            connection = connect(Path(self.address), seconds)
        except (ConnectionRefusedError, FileNotFoundError):
            if not is_alive(self.pid):  # Else it may be just about to listen.
                remove(Path(self.address))
            raise GoneError from None
        with closing(connection):
            connection.send(line)
            return connection.receive(_MAX_ANSWER_BYTES, seconds)


def endpoints() -> list[Endpoint]:
    entries = ((path.name.partition("-")[0], path) for path in runtime_folder().glob(f"*{SUFFIX}"))
    return [Endpoint(int(pid), str(path)) for pid, path in entries if pid.isdecimal()]


@contextmanager
def listening(answer: Answer) -> Iterator[None]:
    """Answer from threads, so that a busy or stuck event loop cannot lock its owner out."""
    owner = os.getpid()
    entry = runtime_folder() / f"{owner}-{secrets.token_hex(4)}{SUFFIX}"
    try:
        server = _Server(entry, answer)
    except OSError as error:
        raise unusable(entry.parent, f"cannot hold a control channel ({error.strerror})") from None
    try:
        yield
    finally:
        if os.getpid() == owner:  # Not when a forked worker exits.
            server.close()


class _Server:
    def __init__(self, entry: Path, answer: Answer) -> None:
        self._entry = entry
        self._answer = answer
        self._closing = threading.Event()
        self._conversations: list[threading.Thread] = []
        self._listener = Listener(entry)
        self._thread = _started(self._accept_until_closed)

    def close(self) -> None:
        self._closing.set()
        with suppress(OSError):  # This wakes the thread before its next check.
            connect(self._entry, CHECK_SECONDS).close()
        self._thread.join()
        with suppress(OSError):
            remove(self._entry)
        self._listener.close()
        # An answer under way, as to `stop`, is still delivered.
        deadline = time.monotonic() + _QUESTION_SECONDS
        for thread in self._conversations:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def _accept_until_closed(self) -> None:
        while not self._closing.is_set():
            try:
                if not self._entry.exists():
                    prepared(self._entry.parent)
                    self._listener.restore()
                if connection := self._listener.accept(CHECK_SECONDS):
                    self._conversations = [each for each in self._conversations if each.is_alive()]
                    self._conversations.append(_started(self._converse, connection))
            except (OSError, RuntimeError, HostlatchError):
                # Out of descriptors or threads, or the folder is unusable. That may pass.
                self._closing.wait(CHECK_SECONDS / 5)

    def _converse(self, connection: Connection) -> None:
        with suppress(OSError), closing(connection):
            question = connection.receive(_MAX_QUESTION_BYTES, _QUESTION_SECONDS)
            connection.send(self._answer(question))


def _started(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="hostlatch-control", daemon=True)
    thread.start()
    return thread
