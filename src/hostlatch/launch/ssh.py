"""The command with which someone who came in by SSH reaches a port."""

import getpass
import os
import shlex
import socket

from hostlatch.errors import HostlatchError
from hostlatch.launch.ports import hold


def is_remote_shell() -> bool:
    return any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"))


def tunnel_advice(port: int) -> str:
    command = shlex.join(["ssh", "-L", f"{port}:localhost:{port}", *_destination()])
    return f"to open the link on your own computer, first run there: {command}"


def _destination() -> list[str]:
    user = _user_prefix()
    match os.environ.get("SSH_CONNECTION", "").split():
        case [_, _, address, port] if _is_this_machine(address):
            return [*([] if port == "22" else ["-p", port]), f"{user}{address}"]
        case [_, _, address, port]:
            # A cluster's job inherits the variable from the login node.
            jump = f"[{address}]" if ":" in address else address
            suffix = "" if port == "22" else f":{port}"
            return ["-J", f"{user}{jump}{suffix}", f"{user}{socket.gethostname()}"]
    return [f"{user}{socket.gethostname()}"]


def _user_prefix() -> str:
    try:
        return f"{getpass.getuser()}@"
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _is_this_machine(address: str) -> bool:
    try:
        trial = hold(address, 0)
    except HostlatchError:
        return False
    if trial is not None:
        trial.close()
    return trial is not None
