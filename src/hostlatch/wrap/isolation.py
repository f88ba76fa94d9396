"""Moves this process into a network namespace of its own, with a way out and none in."""

import ctypes
import errno
import fcntl
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hostlatch.errors import HostlatchError

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_MOUNT_BIND = 0x1000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 0x1
_WRITE_ID_MAPS = 'echo "$1" > /proc/$PPID/uid_map && echo "$2" > /proc/$PPID/gid_map'

_RESOLV_CONF = Path("/etc/resolv.conf")
_LOCAL_RESOLVER = re.compile(rb"^nameserver\s+127\.\S+", re.MULTILINE)
# pasta passes what is sent to this address on to the machine's first resolver.
_RESOLVER_STAND_IN = "169.254.1.1"
_PASTA_SECONDS = 5.0


@dataclass(frozen=True)
class Network:
    pasta_pid: int | None = None
    offline_because: str | None = None


def libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def isolate(scratch: Path) -> Network:
    """Call this before starting any thread."""
    if sys.platform != "linux":
        raise _impossible("only Linux has network namespaces")
    is_root = os.geteuid() == 0
    log = scratch / "pasta.log"
    # Both must stay in the machine's namespaces, so they start now and wait for their cue.
    with log.open("wb") as output:
        pasta = _on_cue('exec "$@"', _pasta_command(scratch), output)
        mapper = _on_cue(
            _WRITE_ID_MAPS, [_id_map("uid", os.geteuid()), _id_map("gid", os.getegid())], output
        )
    try:
        libc("unshare", _NEW_USER | _NEW_NETWORK)
        if not is_root:
            Path("/proc/self/setgroups").write_text("deny")
        mapper.communicate(b"\n")
        if mapper.returncode:
            raise PermissionError(errno.EPERM, "your user cannot be mapped into one")
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    except OSError as error:
        reason = f"this system allows no unprivileged user namespaces ({error.strerror})"
        raise _impossible(reason) from None

    assert pasta.stdin is not None
    with pasta.stdin:
        if shutil.which("pasta") is None:
            return Network(offline_because="For that, install pasta (the package passt).")
        pasta.stdin.write(b"\n")
    if not _became_ready(pasta, scratch / "pasta.pid"):
        pasta.kill()
        return Network(
            offline_because=f"That takes a network and pasta (passt), which said: {_last_word(log)}"
        )
    _reach_local_resolver(scratch)
    return Network(pasta.pid)


def _impossible(reason: str) -> HostlatchError:
    return HostlatchError(
        f"Cannot close the tool's own port: {reason}.\n"
        "Put {socket} where the command takes a Unix socket, use Linux with user namespaces "
        "turned on, or for a Python app use `hostlatch serve`."
    )


def _pasta_command(scratch: Path) -> list[str]:
    nothing_inbound = ["-t", "none", "-u", "none"]
    dns = ["--no-map-gw", "--dns-forward", _RESOLVER_STAND_IN]
    running = ["--foreground", "--quiet", "--pid", str(scratch / "pasta.pid")]
    if os.geteuid() == 0:
        running += ["--runas", f"0:{os.getegid()}"]  # Or it becomes "nobody", and is locked out.
    return ["pasta", "--config-net", *nothing_inbound, *dns, *running, str(os.getpid())]


def _on_cue(script: str, arguments: list[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
    command = ["/bin/sh", "-c", f"read -r cue && {script}", "sh", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output)


def _id_map(kind: str, own: int) -> str:
    """Every ID stays what it is, so that files belong to whom they would outside."""
    if os.geteuid() != 0:
        return f"{own} {own} 1"
    # Root would otherwise lose its access to other users' files.
    ranges = map(str.split, Path(f"/proc/self/{kind}_map").read_text().splitlines())
    return "\n".join(f"{first} {first} {count}" for first, _, count in ranges)


def _became_ready(pasta: subprocess.Popen[bytes], pid_file: Path) -> bool:
    deadline = time.monotonic() + _PASTA_SECONDS
    while pasta.poll() is None and time.monotonic() < deadline:
        if pid_file.exists() and pid_file.stat().st_size:
            return True
        time.sleep(0.005)
    return False


def _last_word(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines()
    return next((line for line in reversed(lines) if line and "syslog" not in line), "nothing")


def _reach_local_resolver(scratch: Path) -> None:
    """A resolver on loopback, such as systemd's, is not on the namespace's loopback."""
    with suppress(FileNotFoundError):
        stand_in = f"nameserver {_RESOLVER_STAND_IN}".encode()
        replaced, count = _LOCAL_RESOLVER.subn(stand_in, _RESOLV_CONF.read_bytes())
        if count:
            own = scratch / "resolv.conf"
            own.write_bytes(replaced)
            libc("unshare", _NEW_MOUNTS)  # From a user namespace, mounts never spread back.
            libc("mount", bytes(own), bytes(_RESOLV_CONF), None, _MOUNT_BIND, None)
