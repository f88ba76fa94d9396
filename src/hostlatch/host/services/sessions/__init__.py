"""Sessions: shell commands that run as the user."""

from typing import NoReturn

from hostlatch.host.lifespan import Hook
from hostlatch.host.registry import Registry
from hostlatch.host.wire import RemoteError
from hostlatch.system import IS_WINDOWS


def register(registry: Registry) -> Hook:
    """Add the `session/*` endpoints, and return what ends every Session."""
    if IS_WINDOWS:
        for method in ("create", "list", "input", "resize", "signal", "remove"):
            registry.calls[f"session/{method}"] = _refuse
        for method in ("follow", "attach"):
            registry.streams[f"session/{method}"] = _refuse
        return _nothing_to_end

    from hostlatch.host.services.sessions.service import Sessions

    sessions = Sessions()
    sessions.register(registry)
    return sessions.end_all


def _refuse(_payload: object) -> NoReturn:
    raise RemoteError("session/unsupported", "Sessions need Linux or macOS. This is Windows.")


async def _nothing_to_end() -> None:
    pass
