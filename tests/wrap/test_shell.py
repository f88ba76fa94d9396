"""`hostlatch run` in an interactive bash, on a real terminal."""

import os
import re
import shlex
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.processes import HOSTLATCH, eventually

pytestmark = pytest.mark.slow

# Like a dev server that takes commands from the keyboard.
TOOL = """
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"tool interrupted\\n"))
signal.signal(signal.SIGTERM, lambda *_: sys.exit("tool terminated"))
print("tool is", os.getpid(), flush=True)
for line in open("/dev/tty") if sys.argv[1:] else sys.stdin:
    if line == "suspend\\n":
        os.kill(os.getpid(), signal.SIGTSTP)
    print("tool read", line.upper(), flush=True)
"""


class Shell:
    def __init__(self, scratch):
        (scratch / "tool.py").write_text(TOOL)
        self.screen = ""
        self._terminal, theirs = os.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "-b", "-i"],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=scratch,
        )
        os.close(theirs)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        # Closed here, or this thread could read from the next terminal that gets the same number.
        with open(self._terminal, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                self.screen += chunk.decode()

    def type(self, keys, expect):
        start = len(self.screen)
        os.write(self._terminal, keys.encode())
        return eventually(lambda: re.search(expect, self.screen[start:]), 30)

    def start(self, ending=""):
        command = shlex.join([HOSTLATCH, "run", "--no-open", "--port", "0", "--", sys.executable])
        return psutil.Process(
            int(self.type(f"{command} tool.py {ending}\n", r"tool is (\d+)\s")[1])
        )

    def foreground(self, tool):
        self.type("fg\n", r"tool\.py")
        eventually(lambda: tool.status() != psutil.STATUS_STOPPED)

    def close(self):
        print(self.screen)
        for process in psutil.Process(self.process.pid).children():
            process.kill()
        self.process.kill()
        self.process.wait()


@pytest.fixture
def shell(scratch, cleanup):
    shell = Shell(scratch)
    cleanup.callback(shell.close)
    return shell


def test_in_the_background_the_tool_gets_no_keystroke(shell):
    tool = shell.start("&")
    eventually(lambda: "Stopped" in shell.screen)
    shell.type("echo $((6 * 7))!\n", "42!")
    shell.foreground(tool)
    shell.type("mine\n", "tool read MINE")
    assert shell.screen.count("tool read") == 1


@pytest.mark.parametrize("keys", ["\x1a", "suspend\n"], ids=["Ctrl-Z", "by itself"])
def test_suspending_and_resuming(shell, keys):
    tool = shell.start("through-dev-tty")
    for _ in range(2):
        shell.type(keys, "Stopped")
        eventually(lambda: tool.status() == psutil.STATUS_STOPPED)
        shell.type("echo $((6 * 7))!\n", "42!")
        shell.foreground(tool)
        shell.type("back\n", "tool read BACK")


def test_ctrl_c_arrives_once(shell):
    tool = shell.start()
    shell.type("\x03", "tool interrupted")
    eventually(lambda: not tool.is_running())
    shell.type("echo status $?\n", "status 137")
    assert shell.screen.count("tool interrupted") == 1


def test_a_stopped_job_can_be_killed(shell):
    tool = shell.start()
    shell.type("\x1a", "Stopped")
    shell.type("kill %1\n", "tool terminated")
    eventually(lambda: not tool.is_running())
