"""One app on one port, from loading to the end. `serve` and `start` differ only in its thread."""

import asyncio
from contextlib import nullcontext

from hostlatch.errors import HostlatchError
from hostlatch.launch.apps import load
from hostlatch.launch.launcher import Launch, run_loop, stop_signals
from hostlatch.launch.options import Arguments, LaunchOptions
from hostlatch.system.signals import stop_this_process


class Service:
    def __init__(self, app: object, arguments: Arguments, *, owns_signals: bool = False) -> None:
        options = LaunchOptions(**arguments)
        loaded = load(app, options)
        commands = {"reload": loaded.reload}
        if owns_signals:
            commands["stop"] = stop_this_process  # A signal also ends an app that is stuck.
        self.launch = Launch(loaded.gate, options, commands)
        self._server = loaded.server
        self._owns_signals = owns_signals

    def run(self) -> None:
        if asyncio._get_running_loop() is not None:
            raise HostlatchError("serve() cannot run inside an event loop. Use hostlatch.start().")
        with self.launch:
            run_loop(self._serve())

    async def _serve(self) -> None:
        with stop_signals() if self._owns_signals else nullcontext(asyncio.Event()) as stop:
            await self.launch.serve_until(stop, self._server)
