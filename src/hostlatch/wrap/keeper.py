"""The process between the wrapper and the tool. It outlives the wrapper just long enough.

Its socket to the wrapper carries one JSON line each way, then single bytes: a request for a TCP
socket in the tool's namespace, or a signal's number. When the socket closes, for whatever
reason, the keeper ends everything below it.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.wrap.isolation import Network, isolate, libc
from hostlatch.wrap.procfs import descendants

SOCKET_REQUESTS = {socket.AF_INET: b"4", socket.AF_INET6: b"6"}
_KILL_AFTER_SECONDS = 1.0
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_IS_LINUX = sys.platform == "linux"


def main(wrapper: socket.socket) -> int:
    with wrapper.makefile("rb") as reader:
        order = json.loads(reader.readline())
    scratch = Path(order["scratch"])
    if _IS_LINUX:
        libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # So that no daemon can slip away.
    tool = None
    try:
        network = isolate(scratch) if order["isolate"] else Network()
        tool = _start(order["command"])
        _report(wrapper, pid=tool.pid, **asdict(network))
        threading.Thread(target=_serve, args=(wrapper, tool.pid), daemon=True).start()
        return _wait_for(tool.pid)
    except (HostlatchError, OSError) as error:
        _report(wrapper, error=str(error))
        return 1
    finally:
        _end_everything(tool.pid if tool else None)
        shutil.rmtree(scratch, ignore_errors=True)


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    die_with_keeper = partial(libc, "prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    try:
        return subprocess.Popen(
            command, process_group=0, preexec_fn=die_with_keeper if _IS_LINUX else None
        )
    except OSError as error:
        raise HostlatchError(f"Cannot run {command[0]!r}: {error.strerror}.") from None


def _report(wrapper: socket.socket, **facts: object) -> None:
    with suppress(OSError):
        wrapper.sendall(json.dumps(facts).encode() + b"\n")


def _serve(wrapper: socket.socket, tool: int) -> None:
    families = {request: family for family, request in SOCKET_REQUESTS.items()}
    with suppress(OSError):
        while request := wrapper.recv(1):
            if request in families:
                with socket.socket(families[request]) as inside:
                    socket.send_fds(wrapper, [request], [inside.fileno()])
            else:
                _signal(-tool, request[0])
    _signal(-tool, signal.SIGTERM)
    time.sleep(_KILL_AFTER_SECONDS)
    _signal(-tool, signal.SIGKILL)
    _signal(tool, signal.SIGKILL)  # In case it has left its group.


def _wait_for(tool: int) -> int:
    while True:
        pid, status = os.wait()  # Also reaps the orphans that come to us.
        if pid == tool:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _end_everything(tool: int | None) -> None:
    started = time.monotonic()
    number: int = signal.SIGTERM
    while time.monotonic() < started + 5 * _KILL_AFTER_SECONDS:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        # Without /proc, the tool's process group is all that can be found.
        targets = descendants(os.getpid()) if _IS_LINUX or tool is None else {-tool}
        if not [target for target in targets if _signal(target, number)]:
            return
        time.sleep(0.02)
        number = signal.SIGKILL if time.monotonic() > started + _KILL_AFTER_SECONDS else 0


def _signal(target: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)
        return True
    return False


if __name__ == "__main__":
    sys.exit(main(socket.socket(fileno=int(sys.argv[1]))))
