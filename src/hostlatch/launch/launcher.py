"""The one launcher behind `web`, `serve`, `run`, `hostlatch.serve()` and `hostlatch.start()`."""

import asyncio
import socket
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar

from hostlatch.activation import Gate
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS
from hostlatch.gate.token import new_token
from hostlatch.instances import control
from hostlatch.launch.announcer import Announcer
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.port_choice import bind_chosen_port
from hostlatch.launch.ports import bind
from hostlatch.server.server import Server
from hostlatch.storage.home import resolve_home
from hostlatch.system.network import new_event_loop
from hostlatch.system.signals import exit_at_once, on_stop_signals

T = TypeVar("T")


def launch_gate(name: str, options: LaunchOptions, token: str | None = None) -> Gate:
    days = options.cookie_max_age_days
    gate = Gate(
        name,
        home=options.home,
        trusted_hosts=options.trusted_hosts or (),
        cookie_max_age_days=DEFAULT_COOKIE_DAYS if days is None else days,
        token=token or new_token(),  # Never one that an ancestor handed to its workers.
    )
    options.apply_to(gate)
    return gate


class Launch:
    """Inside `with`, a tool holds its port and answers `hostlatch list`, even before it serves.

    `commands` add to, or replace, what the control channel answers. `stop` is one of them.
    They run in the channel's threads.
    """

    def __init__(self, gate: Gate, options: LaunchOptions, commands: control.Commands) -> None:
        self._gate = gate
        self._options = options
        self._commands = {"stop": self.stop, **commands}
        # These two cross threads, which asyncio's events cannot.
        self.announced: Future[None] = Future()
        self._stopped: Future[None] = Future()

    def __enter__(self) -> Self:
        gate, options = self._gate, self._options
        if options.port is None:
            binding = bind_chosen_port(options.host, gate.name, resolve_home(gate.name, gate.home))
        else:
            binding = bind(options.host, options.port)
        self.port, self.sockets = binding.port, binding.listening
        with ExitStack() as cleanup:
            cleanup.enter_context(binding.cleanup)
            self.announcer = Announcer(gate, binding.address, self.port, options, self._commands)
            cleanup.enter_context(self.announcer)
            # The port is free by the time that `hostlatch stop` sees the channel close.
            cleanup.enter_context(binding.cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def stop(self) -> None:
        """End `serve_until`, from any thread."""
        with suppress(InvalidStateError):
            self._stopped.set_result(None)

    async def serve_until(self, stop: asyncio.Event, server: Server) -> None:
        """The server's app must already be behind the gate."""
        stopped = asyncio.wrap_future(self._stopped)
        stopped.add_done_callback(lambda _: stop.set())
        try:
            await serve_sockets(server, self.sockets, stop, self.announce)
        finally:
            stopped.cancel()

    def announce(self) -> None:
        """`serve_until` does this once the port answers."""
        self.announcer.announce()
        self.announced.set_result(None)


async def serve_sockets(
    server: Server, sockets: list[socket.socket], stop: asyncio.Event, on_ready: Callable[[], None]
) -> None:
    serving = asyncio.create_task(server.serve(sockets))
    try:
        await first_of(serving, stop, server.ready)
        if server.ready.is_set():
            on_ready()
            await first_of(serving, stop)
    finally:
        server.stop()
        if not server.ready.is_set():
            serving.cancel()  # The app's start-up may never end.
        await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


@contextmanager
def stop_signals() -> Iterator[asyncio.Event]:
    """The first signal sets the event. A second one does not wait for the app to shut down."""
    stop = asyncio.Event()
    with on_stop_signals(lambda number: exit_at_once(number) if stop.is_set() else stop.set()):
        yield stop


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


async def first_of(task: asyncio.Task[Any], *events: asyncio.Event) -> None:
    waiters = [asyncio.create_task(event.wait()) for event in events]
    await asyncio.wait([task, *waiters], return_when=asyncio.FIRST_COMPLETED)
    for waiter in waiters:
        waiter.cancel()
