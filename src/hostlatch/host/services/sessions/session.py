"""One command or login shell on a terminal, from start to end."""

import asyncio
import os
import pwd
import signal
import time
from contextlib import suppress
from typing import Any

from hostlatch.host.services.sessions.processes import Processes
from hostlatch.host.services.sessions.scrollback import Follower
from hostlatch.host.services.sessions.terminal import Size, Terminal
from hostlatch.host.wire import RemoteError

_PLAIN = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"}
_XTERM = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
# These describe the terminal in which the Host was started.
_NOT_INHERITED = {"COLUMNS", "LINES", "COLORTERM", "TERM_PROGRAM", "TMUX", "TMUX_PANE", "STY"}


class Session:
    """It runs; then it has an `exit`, though jobs may be left; then it `is_over`."""

    def __init__(self, command: str | None, cwd: str, size: Size, *, plain: bool) -> None:
        shell = _shell()
        self.command = shell if command is None else command
        self.cwd = cwd
        self.started_at = time.time_ns() // 1_000_000
        self.exit: dict[str, Any] | None = None
        self.is_over = False
        self.viewers: list[Follower] = []  # The pages that show it. The last one drives.
        self.started = asyncio.Event()
        self.terminal = Terminal(size, plain=plain)
        # A leading dash in its name tells any shell that it is a login shell.
        words = [f"-{os.path.basename(shell)}"] if command is None else [shell, "-c", command]
        inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
        environment = inherited | (_PLAIN if plain else _XTERM)
        try:
            self._processes = Processes(shell, words, self.terminal.theirs, cwd, environment)
        except BaseException:
            self.terminal.close()
            raise
        self._running = asyncio.create_task(self._run())

    def type(self, text: str) -> None:
        self._require_running()
        self.terminal.write(text.encode())

    def resize(self, size: Size) -> None:
        self._require_running()
        self.terminal.resize(size)

    def send_signal(self, number: signal.Signals) -> None:
        self._require_running()
        if group := self.terminal.foreground_group():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    async def end(self) -> None:
        await self.started.wait()
        await self._processes.end()
        await asyncio.wait([self._running])

    def _require_running(self) -> None:
        if self.exit is not None:
            raise RemoteError("session/ended", "The command has ended.")

    async def _run(self) -> None:
        try:
            await self._processes.wait_for_start()
            self.started.set()
            status = await self._processes.wait_for_exit()
            jobs = await self._processes.members()
            self.terminal.drain()
            self.exit = _describe_exit(status)
            self.terminal.output.note({"type": "exit", **self.exit})
            await self._processes.wait_for_jobs(jobs)
            self.terminal.drain()
        finally:
            self.is_over = True
            self.terminal.close()
            await self._processes.close()


def _shell() -> str:
    with suppress(KeyError):  # In a container, the user may have no entry.
        return os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    return "/bin/sh"


def _describe_exit(status: int) -> dict[str, Any]:
    if status >= 0:
        return {"exitCode": status, "signal": None}
    name = next((known.name for known in signal.Signals if known == -status), str(-status))
    return {"exitCode": None, "signal": name}
