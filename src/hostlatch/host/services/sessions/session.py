"""One command: its process group, from start to end."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any

from hostlatch.host.services.sessions.scrollback import Scrollback
from hostlatch.host.services.sessions.terminal import Terminal
from hostlatch.host.wire import RemoteError
from hostlatch.threads import in_thread

_KILL_AFTER_SECONDS = 1.0
# Opening the terminal by name makes it the new session's own. Then Ctrl-C and /dev/tty work,
# and the command is hung up on even if the Host is killed.
_TAKE_TERMINAL = 'exec "$@" <>"$0"'
_PLAIN_OUTPUT = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"}


class Session:
    def __init__(self, command: str, cwd: str) -> None:
        self.command = command
        self.cwd = cwd
        self.started_at = time.time_ns() // 1_000_000
        self.exit: dict[str, Any] | None = None
        self.output = Scrollback()
        self._terminal = terminal = Terminal()
        shell = os.environ.get("SHELL") or "/bin/sh"
        try:
            self._process = subprocess.Popen(
                [
                    "/bin/sh",
                    "-c",
                    _TAKE_TERMINAL,
                    os.ttyname(terminal.theirs),
                    shell,
                    "-c",
                    command,
                ],
                stdin=subprocess.DEVNULL,
                stdout=terminal.theirs,
                stderr=terminal.theirs,
                cwd=cwd,
                env=os.environ | _PLAIN_OUTPUT,
                start_new_session=True,
            )
        except BaseException:
            terminal.close()
            raise
        # Dropped as soon as they are empty, since their numbers may then be given to others.
        self._groups = {self._process.pid}
        self._running = asyncio.create_task(self._run())
        self._watching = asyncio.create_task(self._watch_leftovers())

    @property
    def is_over(self) -> bool:
        """Whether nothing that it started is left in its process group."""
        return self._watching.done()

    def type(self, text: str) -> None:
        self._require_running()
        self._terminal.write(text.encode())

    def send_signal(self, number: signal.Signals) -> None:
        self._require_running()
        _signal_group(self._terminal.foreground_group() or self._process.pid, number)

    async def end(self) -> None:
        if self.exit is None and (job := self._terminal.foreground_group()):
            self._groups.add(job)  # An interactive shell gives each job a group of its own.
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGCONT):
            self._signal_all(number)
        deadline = time.monotonic() + _KILL_AFTER_SECONDS
        while self._signal_all(0) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._signal_all(signal.SIGKILL)
        self._watching.cancel()
        await asyncio.wait([self._running], timeout=_KILL_AFTER_SECONDS)

    def _require_running(self) -> None:
        if self.exit is not None:
            raise RemoteError("session/ended", "The command has ended.")

    def _signal_all(self, number: int) -> bool:
        self._groups = {group for group in self._groups if _signal_group(group, number)}
        return bool(self._groups)

    async def _run(self) -> None:
        waiting = asyncio.ensure_future(in_thread(self._process.wait))
        waiting.add_done_callback(lambda _: self._terminal.finish())
        try:
            while chunk := await self._terminal.read():
                await self.output.write(chunk)
            status = await waiting
            name = None
            if status < 0:
                name = next((s.name for s in signal.Signals if s == -status), str(-status))
            self.exit = {"exitCode": None if name else status, "signal": name}
        finally:
            self._terminal.close()
            self.output.close()

    async def _watch_leftovers(self) -> None:
        await asyncio.wait([self._running])
        while self._signal_all(0):
            await asyncio.sleep(0.5)


def _signal_group(group: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False
