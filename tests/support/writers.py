"""Processes that write credentials at the same time."""

import subprocess
import sys
from contextlib import ExitStack

from hostlatch.credentials.file import FileCredentials

_WRITES = 40
_WRITER = f"""
import os, sys
from pathlib import Path
from hostlatch.credentials.file import FileCredentials
credentials = FileCredentials(Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
for count in range({_WRITES}):
    credentials.set_ref(f"K{{os.getpid()}}_{{count}}", "v")
"""


def assert_racing_processes_lose_nothing(homes):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as running:
        writers = [
            running.enter_context(subprocess.Popen([sys.executable, "-c", _WRITER, home], **pipes))
            for home in homes
        ]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
    assert [writer.returncode for writer in writers] == [0] * len(homes)
    assert {len(FileCredentials(home).refs()) for home in homes} == {_WRITES * len(homes)}
