"""Leads a terminal session, as a login shell would: `leader.py PROGRAM ARGV0 ARGUMENT...`.

When a session's leader exits, the kernel hangs up on the jobs that it left in the background.
So the command is not the leader. This process is, and it stays until the Host ends it.

Its standard input is the terminal. On its standard output it reports two lines: an empty one
once the command has the terminal, and later the command's exit code. It runs with `python -I -S`,
so it imports only the standard library.
"""

import os
import signal
import sys
from contextlib import suppress


def _become(program: str, words: list[str]) -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # Or taking the terminal would stop us.
    os.setpgid(0, 0)
    os.tcsetpgrp(0, os.getpid())
    # What Python or `nohup` ignores would stay ignored in the command.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(program, words)
    except OSError as error:
        print(f"Cannot run {program}: {error.strerror}", flush=True)
        os._exit(127)


def _lead(program: str, words: list[str]) -> None:
    reports = os.dup(1)
    os.login_tty(0)
    until_started, closed_by_exec = os.pipe()
    command = os.fork()
    if command == 0:
        _become(program, words)
    os.close(closed_by_exec)
    os.read(until_started, 1)

    def hang_up(*_: object) -> None:  # The terminal has closed, even if the Host was killed.
        with suppress(OSError):
            os.killpg(command, signal.SIGHUP)
        os._exit(0)

    signal.signal(signal.SIGHUP, hang_up)
    os.write(reports, b"\n")
    while os.WIFSTOPPED(status := os.waitpid(command, os.WUNTRACED)[1]):
        if os.WSTOPSIG(status) == signal.SIGTSTP:  # After Ctrl-Z, nobody could type `fg`.
            os.killpg(command, signal.SIGCONT)
    # The group's number may now pass to a stranger. If we die, the kernel hangs up for us.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.write(reports, b"%d\n" % os.waitstatus_to_exitcode(status))
    while True:
        signal.pause()


if __name__ == "__main__":
    _lead(sys.argv[1], sys.argv[2:])
