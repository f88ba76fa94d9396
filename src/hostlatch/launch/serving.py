"""`hostlatch.serve()`: any app, one call."""

import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hostlatch.asgi import protect
from hostlatch.errors import HostlatchError
from hostlatch.host import Host
from hostlatch.host.wire import MAX_FRAME_BYTES
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.ports import DEFAULT_PORT, bind
from hostlatch.messages.asgi import App
from hostlatch.storage.home import StrPath, name_from


def serve(
    app: Callable[..., Any] | Host,
    *,
    name: str | None = None,
    port: int = DEFAULT_PORT,
    host: str | None = None,
    open_browser: bool = True,
    home: StrPath | None = None,
    trusted_hosts: Iterable[str] | None = None,
    cookie_max_age_days: float | None = None,
    public: Iterable[str] = (),
) -> None:
    """Serve an ASGI app, a WSGI app or a Host behind the login, until SIGINT or SIGTERM.

    A problem that the user can fix ends the program with a message, not a traceback.
    """
    # Not at the top: a tool that names `serve` must still import in the preview, without uvicorn.
    from hostlatch.launch.launcher import Launch, launch_gate, run_loop, serve_until_signal
    from hostlatch.server.server import Server

    options = LaunchOptions(
        port=port,
        host=host,
        open_browser=open_browser,
        home=home,
        trusted_hosts=trusted_hosts,
        cookie_max_age_days=cookie_max_age_days,
    )
    try:
        bind(host, port).cleanup.close()
        if isinstance(app, Host):
            if public:
                raise HostlatchError("A Host has no public paths apart from its static files.")
            root = app.load(
                name=name,
                home=home,
                trusted_hosts=trusted_hosts,
                cookie_max_age_days=cookie_max_age_days,
            )
            gate, commands = root.gate, {"reload": root.reload}
            server = Server(root.app, gate, MAX_FRAME_BYTES)
        else:
            inner = _as_asgi(app)
            gate, commands = launch_gate(_script_name() if name is None else name, options), {}
            server = Server(protect(inner, gate, public=public), gate)
        with Launch(gate, options, commands) as launch:
            run_loop(serve_until_signal(launch, server))
    except HostlatchError as error:
        raise SystemExit(f"Error: {error}") from None


def _script_name() -> str:
    script = Path(sys.argv[0]).absolute()
    return name_from(script.parent.name if script.stem == "__main__" else script.stem)


def _as_asgi(app: Any) -> App:
    """Tell the two kinds apart by what they take: (scope, receive, send) or (environ, start)."""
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
