"""Start-up time and idle memory, beside dsh."""

import compileall
import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import hostlatch
from bench.report import COMPARISON, compare, interleaved, print_head
from bench.servers import Command, family, started
from tests.support.processes import dsh_command, hostlatch_command

STARTS = 9
IDLE_SECONDS = 10


def _ms_to_url(command: Command) -> float:
    start = time.perf_counter()
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    ) as process:
        try:
            next(line for line in process.stdout or () if "?token=" in line)
            return (time.perf_counter() - start) * 1000
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def _idle_megabytes(command: Command) -> float:
    with started(command) as server:
        server.call("settings/describe")
        time.sleep(IDLE_SECONDS)
        return sum(process.memory_info().rss for process in family(server)) / 1e6


def main(scratch: Path) -> None:
    compileall.compile_dir(Path(hostlatch.__file__).parent, quiet=1)  # As pip does.
    commands = [hostlatch_command(scratch / "ours", "web"), dsh_command(scratch / "dsh")]
    print_head(*COMPARISON)
    sizes = interleaved(3, *(partial(_idle_megabytes, command) for command in commands))
    compare("Idle memory (RSS)", *sizes, " MB", 4)
    times = interleaved(STARTS, *(partial(_ms_to_url, command) for command in commands))
    compare("Start to printed URL", *times, " ms", 4)
