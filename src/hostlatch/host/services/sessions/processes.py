"""The processes of one terminal session, whichever process groups they are in."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from hostlatch.threads import in_thread

_LEADER = str(Path(__file__).with_name("leader.py"))
_KILL_AFTER_SECONDS = 1.0
_POLL_SECONDS = 0.5


class Processes:
    """The leader is reaped last. Until then, its number can name no other session."""

    def __init__(
        self, program: str, words: list[str], terminal: int, cwd: str, env: Mapping[str, str]
    ) -> None:
        self._leader = subprocess.Popen(
            [sys.executable, "-I", "-S", _LEADER, program, *words],
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=terminal,
            bufsize=0,
            cwd=cwd,
            env=env,
        )
        self._ended = asyncio.Event()

    async def wait_for_start(self) -> None:
        await self._next_report()

    async def wait_for_exit(self) -> int:
        """Return the command's exit code, or the negative number of the signal that ended it."""
        return int(await self._next_report() or -signal.SIGKILL)  # Silence: the leader was killed.

    async def wait_for_jobs(self, members: list[int]) -> None:
        while members and not self._ended.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _POLL_SECONDS)
            # Looking at every process is slow, so that waits until the known ones have gone.
            members = await in_thread(self._living, members) or await self.members()

    async def members(self) -> list[int]:
        """Return the living processes, apart from the leader."""
        if self._leader.returncode is not None:
            return []
        return await in_thread(lambda: self._living(_all_pids()))

    async def end(self) -> None:
        """Ask them to end, and then insist."""
        members = await self.members()
        _send(members, signal.SIGHUP, signal.SIGTERM, signal.SIGCONT)
        kill_at = time.monotonic() + _KILL_AFTER_SECONDS
        # Another user's process, under sudo, may outlast even that.
        while members and time.monotonic() < kill_at + _KILL_AFTER_SECONDS:
            if time.monotonic() > kill_at:
                _send(members, signal.SIGKILL)
            await asyncio.sleep(0.01)
            members = await self.members()
        if members:
            self._leader.kill()  # It would never report an exit.
        self._ended.set()

    async def close(self) -> None:
        assert self._leader.stdout is not None
        self._leader.stdout.close()
        self._leader.kill()
        await in_thread(self._leader.wait)

    async def _next_report(self) -> bytes:
        assert self._leader.stdout is not None
        return await in_thread(self._leader.stdout.readline)

    def _living(self, pids: Iterable[int]) -> list[int]:
        found, leader = [], self._leader.pid
        for pid in pids:
            with suppress(OSError):
                if os.getsid(pid) == leader and pid != leader and not _is_zombie(pid):
                    found.append(pid)
        return found


def _send(pids: list[int], *numbers: int) -> None:
    for number in numbers:
        for pid in pids:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def _all_pids() -> list[int]:
    if sys.platform == "linux":
        names = os.listdir("/proc")
    else:
        names = subprocess.check_output(["/bin/ps", "-A", "-o", "pid="], text=True).split()
    return [int(name) for name in names if name.isdigit()]


def _is_zombie(pid: int) -> bool:
    """In a container there may be nobody to reap an orphan."""
    if sys.platform == "linux":
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return False
