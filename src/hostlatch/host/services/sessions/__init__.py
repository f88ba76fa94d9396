"""Sessions: shell commands that run as the user."""

from hostlatch.host.lifespan import Hook
from hostlatch.host.registry import Registry
from hostlatch.host.wire import RemoteError
from hostlatch.system import IS_WINDOWS

_CALLS = [f"session/{name}" for name in ("create", "list", "input", "resize", "signal", "remove")]
_STREAMS = ["session/follow", "session/attach"]


def register(registry: Registry) -> Hook:
    """Add the `session/*` endpoints, and return what ends every Session."""
    endings: list[Hook] = []

    def load(endpoints: Registry) -> None:
        if IS_WINDOWS:
            raise RemoteError("session/unsupported", "Sessions need Linux or macOS, not Windows.")
        from hostlatch.host.services.sessions.service import Sessions

        sessions = Sessions()
        sessions.register(endpoints)
        endings.append(sessions.end_all)

    async def end_all() -> None:
        for end in endings:
            await end()

    registry.add_on_demand(_CALLS, _STREAMS, load)
    return end_all
