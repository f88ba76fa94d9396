"""How the CLI talks to running launchers: a command in, a JSON line out."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.system import channel

# A reload may have to wait for the credentials lock.
_COMMAND_SECONDS = 45.0
_DESCRIBE_SECONDS = 3.0
_STOP_SECONDS = 10.0

Commands = Mapping[str, Callable[[], object]]


def listening(commands: Commands) -> AbstractContextManager[None]:
    return channel.listening(partial(_answer, commands))


def _answer(commands: Commands, line: bytes) -> bytes:
    command = commands.get(line.decode(errors="replace"))
    try:
        if command is None:
            raise HostlatchError("This instance does not know that command. Restart it.")
        reply = {"value": command()}
    except (HostlatchError, OSError) as error:
        reply = {"error": str(error)}
    return json.dumps(reply).encode()


@dataclass(frozen=True)
class Instance:
    endpoint: channel.Endpoint
    name: str
    port: int
    pid: int
    home: str | None
    ready: bool = True
    folder: str = ""
    command: str = ""

    def __str__(self) -> str:
        return f"{self.name} (port {self.port}, pid {self.pid})"

    def ask(self, command: str) -> Any:
        try:
            return _ask(self.endpoint, command, _COMMAND_SECONDS)
        except OSError:
            raise HostlatchError(f"{self} did not answer. Restart it.") from None

    def stop(self) -> None:
        """Return once it has ended."""
        with suppress(OSError):  # It may end before it has answered.
            _ask(self.endpoint, "stop", _DESCRIBE_SECONDS)
        deadline = time.monotonic() + _STOP_SECONDS
        while not self._is_gone():
            if time.monotonic() > deadline:
                raise HostlatchError(
                    f"{self} is still shutting down. Stop it again, or end that process."
                )
            time.sleep(0.02)

    def _is_gone(self) -> bool:
        try:
            _ask(self.endpoint, "describe", _DESCRIBE_SECONDS)
        except OSError as error:
            return isinstance(error, channel.GoneError)
        return False


@dataclass(frozen=True)
class Survey:
    instances: list[Instance]
    silent_pids: list[str]  # Alive but not answering, as after Ctrl-Z.


def survey() -> Survey:
    found = Survey([], [])
    for endpoint in channel.endpoints():
        try:
            facts = _ask(endpoint, "describe", _DESCRIBE_SECONDS)
        except channel.GoneError:
            continue
        except OSError:
            found.silent_pids.append(str(endpoint.pid))
        else:
            # Each tool brings its own hostlatch, which may be older or newer than this one.
            known = {each.name: facts[each.name] for each in fields(Instance) if each.name in facts}
            found.instances.append(Instance(endpoint, **known))
    found.instances.sort(key=lambda instance: (instance.name, instance.port))
    return found


def _ask(endpoint: channel.Endpoint, command: str, seconds: float) -> Any:
    reply = json.loads(endpoint.ask(command.encode(), seconds))
    if "error" in reply:
        raise HostlatchError(reply["error"])
    return reply["value"]
