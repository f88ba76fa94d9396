"""The control channel's transport: a Unix socket."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path

assert sys.platform != "win32"

SUFFIX = ".sock"


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected

    def send(self, line: bytes) -> None:
        self._socket.sendall(line + b"\n")

    def receive(self, limit: int, seconds: float) -> bytes:
        self._socket.settimeout(seconds)
        with self._socket.makefile("rb") as reader:
            line = reader.readline(limit + 1)
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        return line[:-1]

    def close(self) -> None:
        self._socket.close()


def connect(entry: Path, seconds: float) -> Connection:
    with ExitStack() as on_failure:
        client = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        client.settimeout(seconds)
        client.connect(str(entry))
        on_failure.pop_all()
    return Connection(client)


class Listener:
    def __init__(self, entry: Path) -> None:
        self._entry = entry
        self._socket = self._bind()

    def restore(self) -> None:
        """Make the entry again, after it was deleted."""
        old, self._socket = self._socket, self._bind()
        old.close()

    def accept(self, seconds: float) -> Connection | None:
        self._socket.settimeout(seconds)
        try:
            return Connection(self._socket.accept()[0])
        except TimeoutError:
            return None

    def close(self) -> None:
        self._socket.close()

    def _bind(self) -> socket.socket:
        # Bound under its final name, since systemd-tmpfiles spares only the paths that the
        # kernel lists as bound. The folder keeps other users out until the chmod.
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(self._entry))
            listener.listen()
            self._entry.chmod(0o600)
            on_failure.pop_all()
        return listener
