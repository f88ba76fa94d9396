"""The wrapper's handle on the tool, by way of the keeper."""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.launch.printing import say
from hostlatch.wrap.doors import DOORS
from hostlatch.wrap.doors.door import Door, MakeSocket, Site
from hostlatch.wrap.linux import adopt_orphans
from hostlatch.wrap.processes import descendants, end_all

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

_ANSWER_SECONDS = 20.0


class Child:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        doors: list[str],
        *,
        name: str,
        port: int,
        scratch: Path,
    ) -> None:
        """The keeper removes `scratch` when it ends."""
        if sys.platform == "linux":
            adopt_orphans()  # In case the keeper is killed.
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_ANSWER_SECONDS)
        reading, writing = os.pipe()
        self._reports = os.fdopen(reading, "rb")
        with theirs, open(writing, "wb"):
            passed = [theirs.fileno(), writing]
            # A group of its own, so that it outlives a `kill -9` of the whole job.
            self._keeper: subprocess.Popen[bytes] = subprocess.Popen(
                [sys.executable, "-P", "-m", "hostlatch.wrap.keeper", *map(str, passed)],
                pass_fds=passed,
                process_group=0,
                env=environment,
            )
        self.site: Site = Site(name, port, scratch, os.getpid(), self._keeper.pid)
        self._send({"site": self.site.facts(), "command": command, "doors": doors})
        report = self._read_report()
        if "door" not in report:
            self.close()
            raise HostlatchError(report.get("error", "Cannot start the tool."))
        self.door_name: str = report["door"]
        self.door: Door = DOORS[self.door_name]
        self.new_socket: MakeSocket = self.door.socket_maker(self.site, self._socket_from_keeper)
        self._helpers: list[int] = report["helpers"]
        self.daemonised: bool = False
        for note in report["notes"]:
            say(note)

    def wait(self) -> int:
        """Return the exit status as a shell would, once nothing of the tool is left."""
        self.daemonised = self._read_report().get("daemonised", False)
        status = self._keeper.wait()
        if status >= 0:
            return status
        end_all(_orphans)  # Someone killed the keeper, so its work falls to us.
        shutil.rmtree(self.site.scratch, ignore_errors=True)
        return 128 - status

    def send_signal(self, number: int) -> None:
        self._send(["signal", number])

    def pass_on(self, number: int) -> None:
        """Make sure that the tool gets, once, a signal that we got."""
        self._send(["pass on", number])

    def processes(self) -> set[int]:
        # pasta listens in the namespace too, on behalf of the machine's own services.
        return set(descendants(self.site.keeper, job=self.site.wrapper)) - {*self._helpers}

    def close(self) -> None:
        self._channel.close()
        self._keeper.wait()
        self._reports.close()

    def _socket_from_keeper(self, family: int, kind: int, protocol: int) -> socket.socket:
        self._send(["socket", family, kind, protocol])
        error, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            raise OSError(int.from_bytes(error), "the keeper gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(family, kind, protocol, descriptors[0])

    def _send(self, message: object) -> None:
        with suppress(OSError):  # `wait` tells that the keeper has gone.
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _read_report(self) -> Any:
        return json.loads(self._reports.readline() or "{}")


def _orphans() -> list[int]:
    """A browser that we started has a session of its own, and stays."""
    found = []
    for pid in descendants(os.getpid(), job=os.getpid()):
        with suppress(OSError):
            if os.getsid(pid) == os.getsid(0):
                found.append(pid)
    return found
