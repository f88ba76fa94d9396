"""A channel that only its owner can use: one line goes in, and one line comes back."""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hostlatch.system.runtime_folder import runtime_folder

_MAX_QUESTION_BYTES = 64 * 1024
_QUESTION_SECONDS = 3.0

Answer = Callable[[bytes], bytes]


class GoneError(ConnectionError):
    """The process behind an endpoint has ended."""


@dataclass(frozen=True)
class Endpoint:
    pid: int
    address: str

    def ask(self, line: bytes, seconds: float) -> bytes:
        """Raise GoneError if nobody listens, and another OSError if no answer comes."""
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as reader:
            client.settimeout(seconds)
            try:
                client.connect(self.address)
            except (ConnectionRefusedError, FileNotFoundError):
                Path(self.address).unlink(missing_ok=True)  # Left by a killed process.
                raise GoneError from None
            client.sendall(line + b"\n")
            answer = reader.readline()
        if not answer.endswith(b"\n"):
            raise ConnectionResetError
        return answer[:-1]


def endpoints() -> list[Endpoint]:
    paths = runtime_folder().glob("*.sock")
    return [Endpoint(int(path.name.partition("-")[0]), str(path)) for path in paths]


@contextmanager
def listening(answer: Answer) -> Iterator[None]:
    """Answer from threads, so that a busy or stuck event loop cannot lock its owner out."""
    path = runtime_folder() / f"{os.getpid()}-{secrets.token_hex(4)}.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        # Named only once it listens, since clients delete the sockets that refuse them.
        draft = path.with_suffix(".new")
        listener.bind(str(draft))
        listener.listen()
        draft.chmod(0o600)
        draft.rename(path)
        threading.Thread(target=_accept, args=(listener, answer), daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread.


def _accept(listener: socket.socket, answer: Answer) -> None:
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_converse, args=(client, answer), daemon=True).start()


def _converse(client: socket.socket, answer: Answer) -> None:
    with suppress(OSError), client, client.makefile("rb") as reader:
        client.settimeout(_QUESTION_SECONDS)
        client.sendall(answer(reader.readline(_MAX_QUESTION_BYTES).strip()) + b"\n")
