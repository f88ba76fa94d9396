"""The namespace: the tool gets a network of its own, with a way out and none in."""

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
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from hostlatch.wrap.doors.door import (
    INSIDE_VARIABLE,
    SHARE_VARIABLE,
    MakeSocket,
    Shut,
    Site,
    UnavailableError,
)
from hostlatch.wrap.linux import libc
from hostlatch.wrap.naming import is_hostlatch

if sys.platform != "linux":
    raise ImportError("needs Linux")

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_MOUNT_BIND = 0x1000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 0x1
_WRITE_ID_MAPS = 'echo "$1" > /proc/$PPID/uid_map && echo "$2" > /proc/$PPID/gid_map'

_RESOLV_CONF = Path("/etc/resolv.conf")
_LOCAL_RESOLVER = re.compile(rb"^nameserver\s+127\.\S+", re.MULTILINE)
# pasta passes what is sent to this address on to the machine's first resolver.
_RESOLVER_STAND_IN = "169.254.1.1"
_PASTA_SECONDS = 5.0


class Namespace:
    cost = (
        "the tool gets a network of its own, where it cannot reach ::1 or local services that "
        "start later, and where ssh and chgrp may fail."
    )
    closes_ports = True

    def shut(self, site: Site) -> Shut:
        if keeper := os.environ.pop(SHARE_VARIABLE, None):
            _join(int(keeper), site.scratch)
            return Shut()
        log = site.scratch / "pasta.log"
        # Both must stay in the machine's namespaces, so they start now and wait for their cue.
        with log.open("wb") as output:
            pasta = _on_cue('exec "$@"', _pasta_command(site.scratch), output)
            maps = [_id_map("uid", os.geteuid()), _id_map("gid", os.getegid())]
            mapper = _on_cue(_WRITE_ID_MAPS, maps, output)
        try:
            _unshare(mapper)
        except OSError as error:
            raise UnavailableError(
                f"this system allows no unprivileged user namespaces ({error.strerror})"
            ) from None
        if remedy := _connect_outwards(pasta, site, log):
            lack = f"{site.name} cannot reach the internet, DNS or this machine's other services."
            return Shut(notes=[f"{lack} {remedy}"])
        _reach_local_resolver(site.scratch)
        return Shut(helpers=[pasta.pid])

    def socket_maker(self, site: Site, in_keeper: MakeSocket) -> MakeSocket:
        return in_keeper

    def enter(self, site: Site, command: list[str]) -> None:
        # A second wrapper stays where a browser can reach it. Its keeper takes the tool inside.
        if is_hostlatch(command, "run"):
            os.environ[SHARE_VARIABLE] = str(site.keeper)
        else:
            _join(site.keeper, site.scratch)
            os.environ[INSIDE_VARIABLE] = site.name


def _join(keeper: int, scratch: Path) -> None:
    with open(f"/proc/{keeper}/ns/user") as user, open(f"/proc/{keeper}/ns/net") as network:
        if not os.path.samefile(network.name, "/proc/self/ns/net"):
            libc("setns", user.fileno(), _NEW_USER)
            libc("setns", network.fileno(), _NEW_NETWORK)
            _reach_local_resolver(scratch)


def _unshare(mapper: subprocess.Popen[bytes]) -> None:
    is_root = os.geteuid() == 0
    libc("unshare", _NEW_USER | _NEW_NETWORK)
    if not is_root:
        Path("/proc/self/setgroups").write_text("deny")
    mapper.communicate(b"\n")
    if mapper.returncode:
        raise PermissionError(errno.EPERM, "your user cannot be mapped into one")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))


def _connect_outwards(pasta: subprocess.Popen[bytes], site: Site, log: Path) -> str | None:
    """Return what to do about it, if that fails."""
    assert pasta.stdin is not None
    # pasta offers the machine's listeners in here. Ours must not take its number from the tool.
    with ExitStack() as held:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError):
                held.enter_context(socket.socket(family)).bind((address, site.port))
        with pasta.stdin:
            if shutil.which("pasta") is None:
                return "For that, install pasta (the package passt)."
            pasta.stdin.write(b"\n")
        if _became_ready(pasta, site.scratch / "pasta.pid"):
            return None
    pasta.kill()
    return f"That takes a network and pasta (passt), which said: {_last_word(log)}"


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
            own = scratch / f"resolv-{os.getpid()}.conf"
            own.write_bytes(replaced)
            libc("unshare", _NEW_MOUNTS)  # From a user namespace, mounts never spread back.
            libc("mount", bytes(own), bytes(_RESOLV_CONF), None, _MOUNT_BIND, None)
