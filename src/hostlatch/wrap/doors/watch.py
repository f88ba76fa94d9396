"""The last resort, for a tool on a Unix socket: nothing is closed, so it may open no TCP port."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Collection

from hostlatch.errors import HostlatchError
from hostlatch.wrap.doors.door import MakeSocket, Shut, Site
from hostlatch.wrap.listeners import DIAGNOSTICS, held_by, listening


class Watch:
    cost = "the tool is stopped if it opens a TCP port."
    closes_ports = False

    def shut(self, site: Site) -> Shut:
        open_ports([site.keeper])  # If there is no way to look, the tool must not start.
        return Shut()

    def socket_maker(self, site: Site, in_keeper: MakeSocket) -> MakeSocket:
        return socket.socket

    def enter(self, site: Site, command: list[str]) -> None:
        """The owner can reach the Unix socket as it is."""


def open_ports(pids: Collection[int]) -> set[int]:
    try:
        with socket.socket(*DIAGNOSTICS) as kernel:
            return {each.address.port for each in held_by(pids, listening(kernel))}
    except OSError:  # Only Linux has these diagnostics.
        return ports_by_lsof(pids)


def ports_by_lsof(pids: Collection[int]) -> set[int]:
    lsof = shutil.which("lsof", path=os.pathsep.join(["/usr/sbin", *os.get_exec_path()]))
    if lsof is None:
        raise HostlatchError("Cannot see whether the tool opens a TCP port. Install lsof.")
    command = [lsof, "-nP", "-Fn", "-a", "-iTCP", "-sTCP:LISTEN", "-p", ",".join(map(str, pids))]
    names = subprocess.run(command, capture_output=True, process_group=0).stdout if pids else b""
    return set(map(int, re.findall(rb"^n.*:(\d+)$", names, re.MULTILINE)))
