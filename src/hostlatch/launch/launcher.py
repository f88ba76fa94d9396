"""The one launcher behind `web`, `serve`, `run` and `hostlatch.serve()`."""

import asyncio
import os
from collections.abc import Coroutine
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, Self, TypeVar

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS
from hostlatch.gate.token import new_token
from hostlatch.instances import control
from hostlatch.launch.announcer import Announcer
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.ports import bind
from hostlatch.server.server import Server
from hostlatch.system.network import new_event_loop
from hostlatch.system.signals import exit_at_once, on_stop_signals

T = TypeVar("T")


def launch_gate(name: str, options: LaunchOptions) -> Gate:
    days = options.cookie_max_age_days
    return Gate(
        name,
        home=options.home,
        trusted_hosts=options.trusted_hosts or (),
        cookie_max_age_days=DEFAULT_COOKIE_DAYS if days is None else days,
        token=new_token(),  # Never one that an ancestor handed to its workers.
    )


class Launch:
    """Inside `with`, a tool holds its port and answers `hostlatch list`, even before it serves.

    `commands` add to, or replace, what the control channel answers. `stop` is one of them.
    They run in the channel's threads.
    """

    def __init__(self, gate: Gate, options: LaunchOptions, commands: control.Commands) -> None:
        self._gate = gate
        self._options = options
        self._commands = commands

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._binding = bind(self._options.host, self._options.port)
            cleanup.enter_context(self._binding.cleanup)
            self.port = self._binding.port
            self._announcer = Announcer(self._gate, self._binding.address, self.port)
            cleanup.enter_context(control.listening({**self._usual_commands(), **self._commands}))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    async def serve_until(self, stop: asyncio.Event, server: Server) -> None:
        """The server's app must already be behind the gate."""
        serving = asyncio.create_task(server.serve(self._binding.listening))
        try:
            await first_of(serving, stop, server.ready)
            if server.ready.is_set():
                self._announcer.announce(open_browser=self._options.open_browser)
                await first_of(serving, stop)
        finally:
            self._announcer.remove_redirects()
            server.should_exit = True
            if not server.ready.is_set():
                serving.cancel()  # The app's start-up may never end.
            await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()

    def _usual_commands(self) -> control.Commands:
        gate, announcer = self._gate, self._announcer

        def revoke() -> None:
            with gate.reloading(renew_token=True):
                announcer.remove_redirects()

        home = str(gate.home) if gate.home else None
        facts = {"name": gate.name, "port": self.port, "pid": os.getpid(), "home": home}
        return {
            "describe": lambda: facts,
            "links": lambda: asdict(announcer.links()),
            "redirect": announcer.redirect_url,
            "reload": gate.reload,
            "revoke": revoke,
        }


async def serve_until_signal(launch: Launch, server: Server) -> None:
    """A second signal does not wait for the app to shut down."""
    stop = asyncio.Event()
    with on_stop_signals(lambda number: exit_at_once(number) if stop.is_set() else stop.set()):
        await launch.serve_until(stop, server)


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    if asyncio._get_running_loop() is not None:
        main.close()
        raise HostlatchError("serve() runs its own event loop. Call it from a plain thread.")
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


async def first_of(task: asyncio.Task[Any], *events: asyncio.Event) -> None:
    waiters = [asyncio.create_task(event.wait()) for event in events]
    await asyncio.wait([task, *waiters], return_when=asyncio.FIRST_COMPLETED)
    for waiter in waiters:
        waiter.cancel()
