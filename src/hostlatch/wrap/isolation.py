"""Moves this process into a network namespace of its own, with a way out and none in."""

import ctypes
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

from hostlatch.errors import HostlatchError

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_MOUNT_BIND, _MOUNT_RECURSIVE, _MOUNT_FOLLOWER = 0x1000, 0x4000, 0x80000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 0x1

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
    # Started first, since it must stay in the machine's namespace. It waits for its arguments.
    log = scratch / "pasta.log"
    with log.open("wb") as output:
        pasta = subprocess.Popen(
            [
                "/bin/sh",
                "-c",
                'read -r target && exec "$@" $target',
                "sh",
                *_pasta_command(scratch),
            ],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    assert pasta.stdin is not None
    with pasta.stdin:
        try:
            target = _unshare()
        except OSError as error:
            reason = f"this system allows no unprivileged user namespaces ({error.strerror})"
            raise _impossible(reason) from None
        if shutil.which("pasta") is None:
            return Network(offline_because="For that, install pasta (the package passt).")
        pasta.stdin.write(f"{target}\n".encode())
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
    return ["pasta", "--config-net", *nothing_inbound, *dns, *running]


def _unshare() -> str:
    """Return the arguments by which pasta finds the new namespace."""
    user, group = os.geteuid(), os.getegid()
    target = f"--runas {user}:{group} " if user == 0 else ""  # Or it becomes "nobody".
    try:
        # Root needs no user namespace, and inside one would lose other users' files.
        libc("unshare", _NEW_NETWORK)
        target += f"--netns /proc/{os.getpid()}/ns/net"
    except PermissionError:
        libc("unshare", _NEW_USER | _NEW_NETWORK)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        target += str(os.getpid())
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    return target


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
            libc("unshare", _NEW_MOUNTS)
            libc("mount", None, b"/", None, _MOUNT_RECURSIVE | _MOUNT_FOLLOWER, None)
            libc("mount", bytes(own), bytes(_RESOLV_CONF), None, _MOUNT_BIND, None)
