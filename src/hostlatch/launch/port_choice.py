"""With no `--port`, a tool keeps the port that it chose: logins and bookmarks depend on it."""

from contextlib import suppress
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.instances.control import survey
from hostlatch.launch.ports import DEFAULT_PORT, Binding, bind

_USUAL_PORTS = range(DEFAULT_PORT, DEFAULT_PORT + 1000)


def bind_chosen_port(host: str | None, name: str, home: Path) -> Binding:
    """Take last time's port, else 3080, else the next free one."""
    memory = home / f"hostlatch-{name}.port"
    last = _recall(memory)
    binding = _first_free(host, [last, *_USUAL_PORTS] if last else list(_USUAL_PORTS))
    # A second copy of a tool is a guest: the first one's port stays the tool's own.
    if binding.port != last and not (last and _is_running(name, last)):
        with suppress(OSError):  # A read-only home still serves.
            memory.write_text(f"{binding.port}\n")
    return binding


def _recall(memory: Path) -> int | None:
    try:
        port = int(memory.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return None
    return port if 0 < port <= 65535 else None


def _first_free(host: str | None, ports: list[int]) -> Binding:
    for port in ports:
        with suppress(HostlatchError):
            return bind(host, port)
    return bind(host, 0)


def _is_running(name: str, port: int) -> bool:
    return any((each.name, each.port) == (name, port) for each in survey().instances)
