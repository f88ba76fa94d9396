"""How the CLI talks to running launchers: a command line in, a JSON line out, on a Unix socket."""

import json
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.launch.runtime_folder import runtime_folder

# A reload may have to wait for the credentials lock.
_COMMAND_SECONDS = 45.0
_DESCRIBE_SECONDS = 3.0

Commands = Mapping[str, Callable[[], object]]


@contextmanager
def listening(commands: Commands) -> Iterator[None]:
    """Answer from threads, so that a busy or stuck event loop cannot lock its owner out."""
    path = runtime_folder() / f"{os.getpid()}-{secrets.token_hex(4)}.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        # Named only once it listens, since clients delete the sockets that refuse them.
        draft = path.with_suffix(".new")
        listener.bind(str(draft))
        listener.listen()
        draft.chmod(0o600)
        draft.rename(path)
        threading.Thread(target=_accept, args=(listener, commands), daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread.


def _accept(listener: socket.socket, commands: Commands) -> None:
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_answer, args=(client, commands), daemon=True).start()


def _answer(client: socket.socket, commands: Commands) -> None:
    with suppress(OSError), client, client.makefile(errors="replace") as reader:
        client.settimeout(_DESCRIBE_SECONDS)
        command = commands.get(reader.readline(64).strip())
        try:
            if command is None:
                raise HostlatchError("This instance does not know that command. Restart it.")
            reply = {"value": command()}
        except (HostlatchError, OSError) as error:
            reply = {"error": str(error)}
        client.sendall(json.dumps(reply).encode() + b"\n")


@dataclass(frozen=True)
class Instance:
    socket_path: Path
    name: str
    port: int
    pid: int
    home: str | None

    def __str__(self) -> str:
        return f"{self.name} (port {self.port}, pid {self.pid})"

    def ask(self, command: str) -> Any:
        try:
            return _ask(self.socket_path, command, _COMMAND_SECONDS)
        except OSError:
            raise HostlatchError(f"{self} did not answer. Restart it.") from None


@dataclass(frozen=True)
class Survey:
    instances: list[Instance]
    silent_pids: list[str]  # Alive but not answering, as after Ctrl-Z.


def survey() -> Survey:
    found = Survey([], [])
    for path in runtime_folder().glob("*.sock"):
        try:
            facts = _ask(path, "describe", _DESCRIBE_SECONDS)
        except (ConnectionRefusedError, FileNotFoundError):
            path.unlink(missing_ok=True)  # Left by a killed process.
        except OSError:
            found.silent_pids.append(path.name.partition("-")[0])
        else:
            name, port, pid, home = (facts[key] for key in ("name", "port", "pid", "home"))
            found.instances.append(Instance(path, name, port, pid, home))
    found.instances.sort(key=lambda instance: (instance.name, instance.port))
    return found


def _ask(path: Path, command: str, seconds: float) -> Any:
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as reader:
        client.settimeout(seconds)
        client.connect(str(path))
        client.sendall(f"{command}\n".encode())
        line = reader.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    reply = json.loads(line)
    if "error" in reply:
        raise HostlatchError(reply["error"])
    return reply["value"]
