"""The process between the wrapper and the tool. It outlives the wrapper just long enough.

It closes the tool's ports and starts it. The wrapper sends JSON lines on a socket: the order,
then requests. The keeper reports in JSON lines on a pipe: once at the start, once at the end.
When the socket closes, for whatever reason, the keeper ends everything below it.
"""

import json
import os
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.wrap.doors import shut_first
from hostlatch.wrap.doors.door import Site
from hostlatch.wrap.job import Job
from hostlatch.wrap.linux import adopt_orphans
from hostlatch.wrap.processes import KILL_AFTER_SECONDS, descendants, end_all, reap

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

# Helpers that end with their parent have gone by then. A daemon has not.
_STRAGGLER_SECONDS = 0.3


def main(wrapper: socket.socket, reports: int) -> int:
    messages = map(json.loads, wrapper.makefile("rb"))
    order = next(messages)
    site = Site.from_facts(order["site"])
    if sys.platform == "linux":
        adopt_orphans()
    try:
        door, shut = shut_first(order["doors"], site)
        job = Job(order["command"], site.wrapper, shut.helpers)
        _report(reports, door=door, **asdict(shut))
        threading.Thread(target=_serve, args=(wrapper, messages, job), daemon=True).start()
        status = job.wait()
        _report(reports, daemonised=status == 0 and _has_left_processes(job))
        return status
    except (HostlatchError, OSError) as error:
        _report(reports, error=str(error))
        return 1
    finally:
        end_all(partial(descendants, site.keeper, job=site.wrapper))
        shutil.rmtree(site.scratch, ignore_errors=True)


def _report(reports: int, **facts: object) -> None:
    with suppress(OSError):
        os.write(reports, json.dumps(facts).encode() + b"\n")


def _serve(wrapper: socket.socket, requests: Iterator[Any], job: Job) -> None:
    with suppress(OSError):
        for request in requests:
            match request:
                case ["socket", *arguments]:
                    _send_socket(wrapper, arguments)
                case ["signal", number]:
                    job.send_signal(number)
                case ["pass on", number]:
                    job.pass_on(number)
    job.send_signal(signal.SIGTERM)
    time.sleep(KILL_AFTER_SECONDS)
    job.send_signal(signal.SIGKILL)


def _send_socket(wrapper: socket.socket, arguments: list[int]) -> None:
    try:
        inside = socket.socket(*arguments)
    except OSError as error:
        wrapper.sendall(bytes([error.errno or 0]))
    else:
        with inside:
            socket.send_fds(wrapper, [b"\0"], [inside.fileno()])


def _has_left_processes(job: Job) -> bool:
    deadline = time.monotonic() + _STRAGGLER_SECONDS
    while job.processes():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.02)
        reap()
    return False


if __name__ == "__main__":
    sys.exit(main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])))
