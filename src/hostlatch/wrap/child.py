"""The wrapper's handle on the tool, by way of the keeper."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.system.runtime_folder import runtime_folder
from hostlatch.wrap import procfs
from hostlatch.wrap.keeper import SOCKET_REQUESTS

PLACEHOLDER = "{socket}"
_ANSWER_SECONDS = 20.0


def wants_unix_socket(command: Sequence[str]) -> bool:
    return any(PLACEHOLDER in word for word in command)


class Child:
    def __init__(self, command: Sequence[str]) -> None:
        scratch = tempfile.mkdtemp(prefix="run-", dir=runtime_folder())  # The keeper removes it.
        self.unix_socket = Path(scratch, "http") if wants_unix_socket(command) else None
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_ANSWER_SECONDS)
        with theirs:
            # A session of its own: the terminal's Ctrl-C then arrives once, through us.
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "hostlatch.wrap.keeper", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        order = {
            "command": [word.replace(PLACEHOLDER, str(self.unix_socket)) for word in command],
            "scratch": scratch,
            "isolate": self.unix_socket is None,
        }
        self._channel.sendall(json.dumps(order).encode() + b"\n")
        with self._channel.makefile("rb") as reader:
            report = json.loads(reader.readline() or '{"error": "Cannot start the tool."}')
        if "error" in report:
            self.close()
            raise HostlatchError(report["error"])
        self._pid: int = report["pid"]
        self._pasta_pid: int | None = report["pasta_pid"]
        self.offline_because: str | None = report["offline_because"]

    def wait(self) -> int:
        """Return the exit status as a shell would, once nothing of the tool is left."""
        status = self._keeper.wait()
        if status >= 0:
            return status
        # Someone killed the keeper, so its work falls to us.
        for target in filter(None, (-self._pid, self._pasta_pid)):
            with suppress(OSError):
                os.kill(target, signal.SIGKILL)
        return 128 - status

    def send_signal(self, number: int) -> None:
        with suppress(OSError):
            self._channel.sendall(bytes([number]))

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """Return an unconnected TCP socket that lives in the tool's namespace."""
        self._channel.sendall(SOCKET_REQUESTS[family])
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            raise ConnectionResetError
        os.set_inheritable(descriptors[0], False)
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, descriptors[0])

    def listeners(self) -> set[tuple[str, int]]:
        # pasta listens in there too, on behalf of the machine's own services.
        tool = procfs.descendants(self._keeper.pid)
        if self._pasta_pid is not None:
            tool -= {self._pasta_pid, *procfs.descendants(self._pasta_pid)}
        return procfs.listeners(self._keeper.pid, tool)

    def close(self) -> None:
        self._channel.close()
        self._keeper.wait()
