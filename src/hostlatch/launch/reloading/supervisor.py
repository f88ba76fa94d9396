"""The process that stays: it never imports the app, so no mistake in there can end it."""

import asyncio
import multiprocessing
import os
import time
from contextlib import ExitStack, suppress
from typing import Any

from hostlatch.activation import Gate
from hostlatch.gate.token import new_token
from hostlatch.launch.launcher import Launch, first_of, launch_gate, run_loop, stop_signals
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.printing import say
from hostlatch.launch.reloading import worker
from hostlatch.launch.reloading.changes import Sources
from hostlatch.system.signals import stop_this_process

_POLL_SECONDS = 0.02
_SCAN_SECONDS = 0.2
# In a large tree, scanning takes at most this share of the time.
_SCAN_SHARE = 0.1
_KILL_AFTER_SECONDS = 5.0


def serve_reloading(target: str, options: LaunchOptions) -> int:
    """Return the exit status. Only an app that cannot be imported at first gives up."""
    with ExitStack() as cleanup:
        return run_loop(_Supervisor(target, options, cleanup).main())


class _Supervisor:
    def __init__(self, target: str, options: LaunchOptions, cleanup: ExitStack) -> None:
        self._target = target
        self._options = options
        self._cleanup = cleanup
        # Every worker gets this one. After a revocation, each gate works out its successor.
        self._token = new_token()
        self._sources = Sources(os.getcwd())
        self._launched: tuple[Gate, Launch] | None = None
        self._restart = asyncio.Event()

    async def main(self) -> int:
        with stop_signals() as stop:
            watching = asyncio.create_task(self._watch())
            while not stop.is_set():
                self._restart.clear()
                async with _Worker(self._target, self._options) as running:
                    talking = asyncio.create_task(self._talk_to(running))
                    await first_of(talking, stop, self._restart)
                    if talking.done() and not stop.is_set():
                        talking.result()
                        if self._launched is None:
                            return 1
                        say("the app has stopped. It starts again when a Python file changes.")
                        await first_of(watching, stop, self._restart)
                    talking.cancel()
        return 0

    async def _watch(self) -> None:
        while True:
            began = time.monotonic()
            if paths := await asyncio.to_thread(self._sources.changed):
                say(f"{paths[0]!r} changed. Restarting.")
                self._restart.set()
            await asyncio.sleep(max(_SCAN_SECONDS, (time.monotonic() - began) / _SCAN_SHARE))

    async def _talk_to(self, running: "_Worker") -> None:
        with suppress(EOFError, ConnectionError):
            imported: worker.Imported = await running.receive()
            self._sources.include(imported.folders)
            gate, launch = self._launched = self._launched or self._launch(imported.name)
            running.pipe.send(worker.Assignment(gate.name, self._token, launch.sockets))
            while True:
                if await running.receive() is worker.News.SIGNED_IN:
                    launch.announcer.signed_in()
                elif not launch.announced.done():
                    launch.announce()

    def _launch(self, name: str) -> tuple[Gate, Launch]:
        gate, loop = launch_gate(name, self._options, self._token), asyncio.get_running_loop()

        def reload() -> None:
            gate.reload()
            loop.call_soon_threadsafe(self._restart.set)

        launch = Launch(gate, self._options, {"reload": reload, "stop": stop_this_process})
        return gate, self._cleanup.enter_context(launch)


class _Worker:
    def __init__(self, target: str, options: LaunchOptions) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        spawning = multiprocessing.get_context("spawn")
        self._process = spawning.Process(target=worker.main, args=(target, options, theirs))
        with theirs:
            self._process.start()

    async def __aenter__(self) -> "_Worker":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.pipe.close()
        await asyncio.to_thread(self._process.join, _KILL_AFTER_SECONDS)
        self._process.kill()
        self._process.join()

    async def receive(self) -> Any:
        while not self.pipe.poll():
            if not self._process.is_alive():  # Its own children may keep the pipe open.
                raise EOFError
            await asyncio.sleep(_POLL_SECONDS)
        return self.pipe.recv()
