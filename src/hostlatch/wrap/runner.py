"""The course of one `hostlatch run`: start the tool, wait for it, serve it, end it."""

import asyncio
import itertools
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import guard
from hostlatch.errors import HostlatchError
from hostlatch.gate.paths import PublicPaths
from hostlatch.launch.launcher import Launch, first_of, launch_gate, run_loop
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.ports import bind
from hostlatch.server.server import Server
from hostlatch.storage.home import name_from
from hostlatch.system.signals import on_stop_signals
from hostlatch.threads import in_thread
from hostlatch.wrap.child import Child, wants_unix_socket
from hostlatch.wrap.discovery import discover
from hostlatch.wrap.proxy.relay import Proxy
from hostlatch.wrap.proxy.translation import Translation
from hostlatch.wrap.proxy.upstream import Upstream

_KILL_AFTER_SECONDS = 5.0
_FIRST_REMINDERS = (5, 10, 15)
_LATER_REMINDERS = 30
_NOT_FOUND_STATUS = 127


@dataclass(frozen=True, kw_only=True)
class RunOptions(LaunchOptions):
    upstream_port: int | None
    keep_host: bool


def run_wrapped(command: Sequence[str], options: RunOptions) -> int:
    """Return the tool's exit status."""
    if shutil.which(command[0]) is None:
        _say(f"{command[0]!r} is not found, or not executable. Check its spelling and your PATH.")
        return _NOT_FOUND_STATUS
    if options.upstream_port and wants_unix_socket(command):
        raise HostlatchError("--upstream-port has no meaning with {socket}. Leave one out.")
    paths = PublicPaths(options.public)
    # Only a trial. While we listen, pasta keeps that port number from the tool.
    bind(options.host, options.port).cleanup.close()
    name = default_name(command) if options.name is None else options.name
    gate = launch_gate(name, options)
    _say(f"starting {name}. Wait for the link from hostlatch; the tool's own URL will not work.")
    with closing(Child(command)) as child:
        if child.offline_because:
            _say(
                f"{name} cannot reach the internet, DNS or this machine's other services. "
                f"{child.offline_because}"
            )
        return run_loop(_Run(child, gate, paths, options).main())


def default_name(command: Sequence[str]) -> str:
    """`python -m mlflow` is mlflow: tools that share an interpreter must not share a secret."""
    program, *arguments = map(os.path.basename, command)
    if program.startswith(("python", "node")) and arguments[:1] not in (["-c"], ["-e"]):
        program = next((word for word in arguments if not word.startswith("-")), program)
    return name_from(program.removesuffix(".py").removesuffix(".js"))


def _say(text: str) -> None:
    print(f"hostlatch: {text}", file=sys.stderr, flush=True)


class _Run:
    def __init__(self, child: Child, gate: Gate, paths: PublicPaths, options: RunOptions) -> None:
        self._child = child
        self._gate = gate
        self._paths = paths
        self._options = options
        self._stop = asyncio.Event()
        self._interrupted = False

    async def main(self) -> int:
        with on_stop_signals(self._pass_on):
            return await self._supervise()

    async def _supervise(self) -> int:
        exiting = asyncio.create_task(in_thread(self._child.wait))
        exiting.add_done_callback(lambda _: self._stop.set())
        finding = asyncio.create_task(discover(self._child, self._options.upstream_port))
        reminding = asyncio.create_task(self._remind())
        await first_of(finding, self._stop)
        reminding.cancel()
        answered = not self._stop.is_set()
        if answered:
            await self._serve(Upstream(self._child, finding.result()))
        finding.cancel()
        status = await exiting
        if not self._interrupted:
            when = "" if answered else " before it answered a request"
            _say(f"{self._gate.name} ended with status {status}{when}.")
        return status

    async def _serve(self, upstream: Upstream) -> None:
        gate, options = self._gate, self._options
        translation = Translation(
            gate, upstream.authority, upstream.port, keep_host=options.keep_host
        )
        server = Server(guard(Proxy(upstream, translation).handle, gate, self._paths), gate)
        async with upstream.client:
            with Launch(gate, options, {}) as launch:
                _say(f"{gate.name} is ready. Use the link below, not one that the tool printed.")
                await launch.serve_until(self._stop, server)

    def _pass_on(self, number: int) -> None:
        self._interrupted = True
        self._stop.set()
        self._child.send_signal(number)
        kill = partial(self._child.send_signal, signal.SIGKILL)
        asyncio.get_running_loop().call_later(_KILL_AFTER_SECONDS, kill)

    async def _remind(self) -> None:
        waited = 0
        for pause in itertools.chain(_FIRST_REMINDERS, itertools.repeat(_LATER_REMINDERS)):
            await asyncio.sleep(pause)
            waited += pause
            _say(f"after {waited} s, {self._gate.name} {self._state()}. Ctrl-C gives up.")

    def _state(self) -> str:
        if self._child.unix_socket is not None:
            return "does not answer HTTP on {socket} yet"
        ports = ", ".join(map(str, sorted({port for _, port in self._child.listeners()})))
        if not ports:
            return "is not listening on any port yet"
        wanted = self._options.upstream_port
        return f"listens on {ports}, but answers no HTTP {f'on {wanted} ' if wanted else ''}yet"
