"""The tool as a part of the shell's job. The keeper uses this.

The tool runs in the wrapper's process group, so the terminal treats the two as one: Ctrl-C,
Ctrl-Z, `fg` and reading in the background work as they do without hostlatch.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from hostlatch.errors import HostlatchError
from hostlatch.wrap.linux import die_with_parent
from hostlatch.wrap.processes import descendants, group_of, send_signal

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

_WITNESS_SECONDS = 1.0


class Job:
    def __init__(self, command: list[str], wrapper: int, helpers: list[int]) -> None:
        self._wrapper = wrapper
        self._group = os.getpgid(wrapper)
        self._helpers = helpers
        self._witness = _Witness(self._group)
        try:
            self._tool = subprocess.Popen(
                command,
                process_group=self._group,
                preexec_fn=die_with_parent if sys.platform == "linux" else None,
            )
        except OSError as error:
            raise HostlatchError(f"Cannot run {command[0]!r}: {error.strerror}.") from None

    def wait(self) -> int:
        """Return the tool's exit status, as a shell would."""
        while True:
            pid, status = os.waitpid(-1, os.WUNTRACED)  # Also reaps the orphans that come to us.
            if pid != self._tool.pid:
                continue
            if not os.WIFSTOPPED(status):
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code
            # A tool that reads Ctrl-Z as a key stops only itself. The shell watches the wrapper.
            if os.WSTOPSIG(status) == signal.SIGTSTP:
                send_signal(self._wrapper, signal.SIGTSTP)

    def processes(self) -> list[int]:
        """Parents come first. One that saw its child killed could still exit with status 0."""
        not_the_tools = {self._witness.pid, *self._helpers}
        found = descendants(os.getpid(), job=self._wrapper)
        return [pid for pid in found if pid not in not_the_tools]

    def send_signal(self, number: int) -> None:
        """Signal the tool, and the processes that share its group, as a terminal does."""
        group = group_of(self._tool.pid)
        for pid in [pid for pid in self.processes() if group_of(pid) == group]:
            send_signal(pid, number)

    def pass_on(self, number: int) -> None:
        """Give the tool a signal that the wrapper got, unless it went to the whole group."""
        whole_group = not self._witness.is_alive()
        if whole_group:
            with suppress(OSError):  # The group may have gone.
                self._witness = _Witness(self._group)
        if not whole_group or group_of(self._tool.pid) != self._group:
            self.send_signal(number)


class _Witness:
    """A member of the group that nobody signals alone. It dies of what is sent to them all."""

    def __init__(self, group: int) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", "while read -r line; do echo; done", "hostlatch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=group,
            env={},
        )
        self.pid = self._shell.pid

    def is_alive(self) -> bool:
        """It cannot answer once a signal is on its way, so there is no race."""
        question, answer = self._shell.stdin, self._shell.stdout
        assert question is not None
        assert answer is not None
        with suppress(BrokenPipeError):
            question.write(b"\n")
        is_stopped = not select.select([answer], [], [], _WITNESS_SECONDS)[0]
        return is_stopped or bool(answer.read(1024))
