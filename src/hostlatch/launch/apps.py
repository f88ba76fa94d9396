"""Puts whatever `serve` was given behind a gate, on a server."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import guard
from hostlatch.errors import HostlatchError
from hostlatch.gate.paths import PublicPaths
from hostlatch.host import Host
from hostlatch.host.wire import MAX_FRAME_BYTES
from hostlatch.launch.launcher import launch_gate
from hostlatch.launch.options import LaunchOptions
from hostlatch.messages.asgi import App
from hostlatch.server.server import Server
from hostlatch.storage.home import name_from

# Their apps run only on their own servers.
_FRAMEWORKS_WITH_ADAPTERS = ("aiohttp", "tornado")


@dataclass(frozen=True)
class LoadedApp:
    gate: Gate
    server: Server
    reload: Callable[[], None]


def load(app: object, options: LaunchOptions, token: str | None = None) -> LoadedApp:
    if isinstance(app, Host):
        if options.public:
            raise HostlatchError("A Host has no public paths apart from its static files.")
        root = app.load(
            name=options.name,
            home=options.home,
            trusted_hosts=options.trusted_hosts,
            cookie_max_age_days=options.cookie_max_age_days,
            token=token,
        )
        options.apply_to(root.gate)
        return LoadedApp(root.gate, Server(root.app, root.gate, MAX_FRAME_BYTES), root.reload)
    inner, paths = _as_asgi(app), PublicPaths(options.public)
    gate = launch_gate(name_for(app, options.name, _script_name()), options, token)
    return LoadedApp(gate, Server(guard(inner, gate, paths), gate), gate.reload)


def name_for(app: object, given: str | None, default: str) -> str:
    if given is not None:
        return given
    return app.blueprint.name if isinstance(app, Host) else default


def _script_name() -> str:
    script = Path(sys.argv[0]).absolute()
    return name_from(script.parent.name if script.stem == "__main__" else script.stem)


def _as_asgi(app: Any) -> App:
    """Tell the two kinds apart by what they take: (scope, receive, send) or (environ, start)."""
    for package in (kind.__module__.partition(".")[0] for kind in type(app).__mro__):
        if package in _FRAMEWORKS_WITH_ADAPTERS:
            raise HostlatchError(
                f"This app runs only on {package}'s own server. Keep that server, and call "
                f"hostlatch.{package}.protect(app, gate) and hostlatch.announce(gate, port)."
            )
    is_async = inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__)
    if callable(app):
        if _accepts(app, 3) and (is_async or not _accepts(app, 2)):
            asgi_app: App = app
            return asgi_app
        if _accepts(app, 2) and not is_async:
            from hostlatch.server.wsgi_bridge import as_asgi

            return as_asgi(app)
    raise HostlatchError(
        f"This {type(app).__name__} is not an ASGI app, a WSGI app or a Host. "
        "If it is a factory, call it and name its result."
    )


def _accepts(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True
