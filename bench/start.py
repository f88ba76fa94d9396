"""Start-up time and idle memory, beside dsh."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from bench.report import COMPARISON, compare, interleaved, print_head
from bench.servers import Command, family, started
from tests.support.installs import pip_environment
from tests.support.processes import BIN, ROOT, dsh_command, hostlatch_command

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


def _installed(venv: Path) -> Path:
    """Install it as a user would: beside the test tools, Python and uvicorn load some of those."""
    uv = [BIN / "uv", "--quiet"]
    install = ["pip", "install", "--python", venv, "--compile-bytecode", "--reinstall", ROOT]
    for arguments in (["venv", "--python", sys.executable, venv], install):
        subprocess.run([*uv, *arguments], check=True, env=pip_environment())
    return venv / "bin" / "hostlatch"


def main(scratch: Path) -> None:
    _, *arguments = hostlatch_command(scratch / "ours", "web")
    commands = [[_installed(scratch / "venv"), *arguments], dsh_command(scratch / "dsh")]
    print_head(*COMPARISON)
    sizes = interleaved(3, *(partial(_idle_megabytes, command) for command in commands))
    compare("Idle memory (RSS)", *sizes, " MB", 8)
    times = interleaved(STARTS, *(partial(_ms_to_url, command) for command in commands))
    compare("Start to printed URL", *times, " ms", 10)
