"""The course of one `hostlatch run`: start the tool, wait for it, serve it, end it."""

import asyncio
import itertools
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.gate.paths import PublicPaths
from hostlatch.launch.launcher import Launch, launch_gate, run_loop
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.printing import say
from hostlatch.system.runtime_folder import runtime_folder
from hostlatch.system.signals import on_stop_signals
from hostlatch.threads import in_thread
from hostlatch.wrap import doors, opening
from hostlatch.wrap.browser import Browser
from hostlatch.wrap.child import Child
from hostlatch.wrap.command import PORT, SOCKET, filled_in, free_port, mentions, require_program
from hostlatch.wrap.discovery import Discovery, PortDiscovery, SocketDiscovery
from hostlatch.wrap.naming import default_name
from hostlatch.wrap.proxy.server import proxy_server
from hostlatch.wrap.tool import Ports

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")

_KILL_AFTER_SECONDS = 5.0
_FIRST_REMINDERS = (5, 10, 15)
_LATER_REMINDERS = 30


@dataclass(frozen=True, kw_only=True)
class RunOptions(LaunchOptions):
    upstream_port: int | None
    keep_host: bool
    namespace: bool


def run_wrapped(command: Sequence[str], options: RunOptions) -> int:
    """Return the tool's exit status."""
    require_program(command)
    if options.upstream_port and mentions(command, SOCKET):
        raise HostlatchError("--upstream-port has no meaning with {socket}. Leave one out.")
    return run_loop(_Run(command, options).main())


class _Run:
    def __init__(self, command: Sequence[str], options: RunOptions) -> None:
        self._command = command
        self._options = options
        self._paths = PublicPaths(options.public)
        self._doors = doors.candidates(
            namespace=options.namespace, unix_socket=mentions(command, SOCKET)
        )
        name = default_name(command) if options.name is None else options.name
        self._gate = launch_gate(name, options)
        self._door: Future[object] = Future()  # What `hostlatch exec` needs to know.
        self._answered = False
        self._stop = asyncio.Event()
        self._interrupted = False

    async def main(self) -> int:
        loop = asyncio.get_running_loop()

        def stop() -> None:
            loop.call_soon_threadsafe(lambda: self._end(self._child.send_signal, signal.SIGTERM))

        with ExitStack() as cleanup:
            launch = Launch(self._gate, self._options, {"stop": stop, "door": self._door.result})
            self._launch: Launch = cleanup.enter_context(launch)
            cleanup.callback(self._door.cancel)
            cleanup.enter_context(on_stop_signals(lambda got: self._end(self._child.pass_on, got)))
            discovery, wishes = self._start(cleanup)
            return await self._supervise(discovery, wishes)

    def _start(self, cleanup: ExitStack) -> tuple[Discovery, opening.Wishes]:
        name, command = self._gate.name, self._command
        say(f"starting {name}. Wait for the link from hostlatch; the tool's own URL will not work.")
        scratch = Path(tempfile.mkdtemp(prefix="run-", dir=runtime_folder()))
        wishes = cleanup.enter_context(closing(opening.Wishes(scratch)))
        unix_socket, port = scratch / "http", free_port() if mentions(command, PORT) else None
        self._child: Child = Child(
            filled_in(command, unix_socket, port),
            os.environ | opening.environment(scratch),
            self._doors,
            name=name,
            port=self._launch.port,
            scratch=scratch,
        )
        cleanup.callback(self._child.close)
        self._door.set_result({"door": self._child.door_name, "site": self._child.site.facts()})
        if mentions(command, SOCKET):
            return SocketDiscovery(self._child, unix_socket), wishes
        ports = Ports(self._child)
        return PortDiscovery(name, ports, self._options.upstream_port, port), wishes

    async def _supervise(self, discovery: Discovery, wishes: opening.Wishes) -> int:
        exiting = asyncio.create_task(in_thread(self._child.wait))
        exiting.add_done_callback(lambda _: self._stop.set())
        browser = Browser(self._gate, self._launch, discovery, may_land=self._options.path is None)
        await _first_to_end(self._serve(discovery), browser.grant(wishes))
        status = await exiting
        return status if self._interrupted else self._explain(status)

    async def _serve(self, discovery: Discovery) -> None:
        tool = await _first_to_end(discovery.find(), self._remind(discovery), self._stop.wait())
        if self._stop.is_set():
            return
        self._answered = True
        gate = self._gate
        place = SOCKET if mentions(self._command, SOCKET) else f"port {tool.port}"
        say(f"{gate.name} is ready on {place}. Use the link below, not one that the tool printed.")
        server = proxy_server(tool, gate, self._paths, keep_host=self._options.keep_host)
        await _first_to_end(self._launch.serve_until(self._stop, server), discovery.follow())

    async def _remind(self, discovery: Discovery) -> None:
        waited = 0
        for pause in itertools.chain(_FIRST_REMINDERS, itertools.repeat(_LATER_REMINDERS)):
            await asyncio.sleep(pause)
            waited += pause
            say(f"after {waited} s, {self._gate.name} {discovery.state()}. Ctrl-C gives up.")

    def _end(self, send: Callable[[int], None], number: int) -> None:
        self._interrupted = True
        self._stop.set()
        send(number)
        loop = asyncio.get_running_loop()
        loop.call_later(_KILL_AFTER_SECONDS, self._child.send_signal, signal.SIGKILL)

    def _explain(self, status: int) -> int:
        name, child, answered = self._gate.name, self._child, self._answered
        if child.daemonised:
            say(
                f"{name} put itself in the background (it daemonised), so it was stopped. "
                "Give it the flag that keeps it in the foreground."
            )
            return status if answered else 1
        when = "" if answered else " before it answered a request"
        say(f"{name} ended with status {status}{when}.")
        if status == 128 + signal.SIGSYS and child.door_name == "guard":
            say("the guard ends 32-bit programs. Use --namespace for one.")
        elif status and not answered and not mentions(self._command, PORT):
            say(
                f"if it found its port in use: hostlatch itself held {self._launch.port}. Choose "
                "another with --port, or write {port} where the command takes its port."
            )
        return status


async def _first_to_end(*coroutines: Coroutine[Any, Any, Any]) -> Any:
    """Give the result or the error of whichever ends first, once the others are cancelled."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
