"""The process that runs the app. It ends when the supervisor closes the pipe, or dies."""

import asyncio
import socket
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Protocol

from hostlatch.errors import HostlatchError
from hostlatch.launch.apps import LoadedApp, load, name_for
from hostlatch.launch.launcher import serve_sockets
from hostlatch.launch.options import LaunchOptions
from hostlatch.system.signals import on_stop_signals, stop_this_process
from hostlatch.targets import default_name, import_target, package_folders


class Pipe(Protocol):
    def send(self, message: Any, /) -> None: ...

    def recv(self) -> Any: ...


@dataclass(frozen=True)
class Imported:
    """The worker's first message. The supervisor answers it with an Assignment."""

    name: str
    folders: list[str]


@dataclass(frozen=True)
class Assignment:
    name: str
    token: str = field(repr=False)
    sockets: list[socket.socket]


class News(Enum):
    READY = auto()
    SIGNED_IN = auto()


def main(target: str, options: LaunchOptions, pipe: Pipe) -> None:
    with suppress(OSError):  # multiprocessing closed it, but `breakpoint()` needs it.
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
    assigned: Future[Assignment] = Future()
    threading.Thread(target=_listen, args=(pipe, assigned), daemon=True).start()
    try:
        app = import_target(target)
        name = name_for(app, options.name, default_name(target))
        _tell(pipe, Imported(name, package_folders(target)))
        assignment = assigned.result()
        loaded = load(app, replace(options, name=assignment.name), assignment.token)
        loaded.gate.on_exchange.add(lambda: _tell(pipe, News.SIGNED_IN))
        # Windows's usual loop ties a socket to the first process that serves it.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_serve(loaded, assignment.sockets, pipe))
    except HostlatchError as error:
        raise SystemExit(f"Error: {error}") from None
    except KeyboardInterrupt:
        pass


async def _serve(loaded: LoadedApp, sockets: list[socket.socket], pipe: Pipe) -> None:
    stop = asyncio.Event()
    with on_stop_signals(lambda _: stop.set()):
        await serve_sockets(loaded.server, sockets, stop, lambda: _tell(pipe, News.READY))


def _tell(pipe: Pipe, message: Imported | News) -> None:
    with suppress(OSError):
        pipe.send(message)


def _listen(pipe: Pipe, assigned: Future[Assignment]) -> None:
    with suppress(EOFError, OSError):
        assigned.set_result(pipe.recv())
        pipe.recv()
    stop_this_process()
