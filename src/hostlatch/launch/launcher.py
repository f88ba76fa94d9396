"""The one launcher behind `web`, `serve`, `run` and `hostlatch.serve()`."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import uvloop

from hostlatch.asgi.types import App
from hostlatch.errors import HostlatchError
from hostlatch.gate import Gate
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS
from hostlatch.gate.token import new_token
from hostlatch.launch import control
from hostlatch.launch.announcer import Announcer
from hostlatch.launch.ports import Binding
from hostlatch.launch.server import Server
from hostlatch.launch.signals import exit_at_once, on_stop_signals
from hostlatch.storage.home import StrPath

DEFAULT_MAX_FRAME_BYTES = 16 * 1024 * 1024

T = TypeVar("T")


@dataclass(frozen=True)
class Site:
    """What a launcher serves. `app` is already behind `gate`."""

    app: App
    gate: Gate
    reload: Callable[[], None]
    max_frame_bytes: int = DEFAULT_MAX_FRAME_BYTES


def launch_gate(
    name: str,
    home: StrPath | None,
    trusted_hosts: Iterable[str] | None,
    cookie_max_age_days: float | None,
) -> Gate:
    return Gate(
        name,
        home=home,
        trusted_hosts=trusted_hosts or (),
        cookie_max_age_days=DEFAULT_COOKIE_DAYS
        if cookie_max_age_days is None
        else cookie_max_age_days,
        token=new_token(),  # Never one that an ancestor handed to its workers.
    )


def launch(site: Site, binding: Binding, *, open_browser: bool) -> None:
    """Serve until a signal comes. A second one does not wait for the app to shut down."""

    async def main() -> None:
        stop = asyncio.Event()
        with on_stop_signals(lambda number: exit_at_once(number) if stop.is_set() else stop.set()):
            await serve_until(stop, site, binding, open_browser=open_browser)

    run_loop(main())


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    if asyncio._get_running_loop() is not None:
        main.close()
        raise HostlatchError("serve() runs its own event loop. Call it from a plain thread.")
    return uvloop.run(main)


async def serve_until(
    stop: asyncio.Event, site: Site, binding: Binding, *, open_browser: bool
) -> None:
    server = Server(site.app, site.gate, site.max_frame_bytes)
    announcer = Announcer(site.gate, binding.address, binding.port)
    with control.listening(_commands(site, binding, announcer)):
        serving = asyncio.create_task(server.serve(binding.listening))
        try:
            await first_of(serving, stop, server.ready)
            if server.ready.is_set():
                announcer.announce(open_browser=open_browser)
                await first_of(serving, stop)
        finally:
            announcer.remove_redirects()
            server.should_exit = True
            if not server.ready.is_set():
                serving.cancel()  # The app's start-up may never end.
            await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()


async def first_of(task: asyncio.Task[Any], *events: asyncio.Event) -> None:
    waiters = [asyncio.create_task(event.wait()) for event in events]
    await asyncio.wait([task, *waiters], return_when=asyncio.FIRST_COMPLETED)
    for waiter in waiters:
        waiter.cancel()


def _commands(site: Site, binding: Binding, announcer: Announcer) -> control.Commands:
    gate = site.gate

    def revoke() -> None:
        # Not `site.reload`: a broken settings file must not keep old cookies alive.
        with gate.reloading(renew_token=True):
            announcer.remove_redirects()

    home = str(gate.home) if gate.home else None
    facts = {"name": gate.name, "port": binding.port, "pid": os.getpid(), "home": home}
    return {
        "describe": lambda: facts,
        "links": lambda: asdict(announcer.links()),
        "redirect": announcer.redirect_url,
        "reload": site.reload,
        "revoke": revoke,
    }
