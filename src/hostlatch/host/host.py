"""The API with which a tool declares its endpoints."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from hostlatch.errors import HostlatchError
from hostlatch.host.frontend import BUILT_IN
from hostlatch.host.handlers import as_coroutine
from hostlatch.host.loader import Blueprint, Root
from hostlatch.host.registry import DEFAULT_ROUTE_BODY_BYTES
from hostlatch.host.services.settings import CONNECTION, check_settings_type
from hostlatch.storage.home import StrPath, checked_name, resolve_home

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Host:
    """A tool whose every endpoint is behind the login. Run it with `hostlatch.serve(host)`.

    `static` is the folder of your UI; without one, the built-in UI is served.
    `console` adds Sessions (a shell) and model discovery, as in `hostlatch web`.
    A handler that is a plain `def` runs in a thread.
    """

    def __init__(self, name: str, *, static: StrPath | None = None, console: bool = False) -> None:
        folder = BUILT_IN if static is None else Path(static).absolute()
        self.blueprint = Blueprint(checked_name(name), folder, console)
        self.root: Root | None = None

    def remote(self, endpoint: str) -> Callable[[F], F]:
        """`POST /api/NAMESPACE/METHOD`. Arguments are checked against the annotations."""
        return self._decorator(self.blueprint.registry.add_remote, endpoint)

    def stream(self, endpoint: str) -> Callable[[F], F]:
        """A generator, `NAMESPACE/METHOD`. It is closed when its reader leaves."""
        return self._decorator(self.blueprint.registry.add_stream, endpoint)

    def proxy(self, method: str) -> Callable[[F], F]:
        """`POST /api/NAMESPACE.METHOD`. The function takes the payload as it came."""
        return self._decorator(self.blueprint.registry.add_proxy, method)

    def channel(self, name: str) -> Callable[[F], F]:
        """`POST /NAME/ENDPOINT`. The function takes the endpoint and the payload."""
        return self._decorator(self.blueprint.registry.add_channel, name)

    def route(
        self,
        path: str,
        *,
        methods: Iterable[str] = ("GET",),
        max_body_bytes: int = DEFAULT_ROUTE_BODY_BYTES,
    ) -> Callable[[F], F]:
        """A literal path under `/api/`. The function maps a Starlette Request to a Response."""
        return self._decorator(self.blueprint.registry.add_route, path, methods, max_body_bytes)

    def on_start(self, function: F) -> F:
        """Run `function` before the first request. If it raises, the Host does not start."""
        self._require_unloaded()
        self.blueprint.lifespan.on_start.append(as_coroutine(function))
        return function

    def on_stop(self, function: F) -> F:
        """Run `function` after the last request. The one that was registered last runs first."""
        self._require_unloaded()
        self.blueprint.lifespan.on_stop.append(as_coroutine(function))
        return function

    @property
    def home(self) -> Path:
        """The tool's own folder, which is also the place for its data."""
        return self._loaded().home

    def settings(self, namespace: str, kind: type[T]) -> Callable[[], T]:
        """Declare stored settings. The returned function gives the values in force."""
        self._require_unloaded()
        check_settings_type(kind)
        if namespace in (CONNECTION, *self.blueprint.settings_types):
            raise HostlatchError(f"The settings namespace {namespace!r} is already taken.")
        self.blueprint.settings_types[namespace] = kind
        return lambda: self._loaded().settings.current[namespace]

    def credential(self, ref: str) -> str | None:
        """Return a stored key, or else the environment variable of that name."""
        return self._loaded().credentials.resolve(ref)

    def reload(self) -> None:
        """Read the settings and the secret again. On a HostlatchError, nothing has changed."""
        self._loaded().reload()

    def load(
        self,
        *,
        name: str | None = None,
        home: StrPath | None = None,
        trusted_hosts: Iterable[str] | None = None,
        cookie_max_age_days: float | None = None,
        token: str | None = None,
    ) -> Root:
        """Boot without a server, as `serve` does first. The result has an `app` and a `gate`."""
        from hostlatch.host.services.settings_file import FileSettings  # Absent in the preview.

        blueprint = replace(self.blueprint, name=self.blueprint.name if name is None else name)
        flags = {"trustedHosts": trusted_hosts, "cookieMaxAgeDays": cookie_max_age_days}
        given = {key: value for key, value in flags.items() if value is not None}
        folder = resolve_home(blueprint.name, home)
        self.root = Root(blueprint, FileSettings(folder), given, home=folder, token=token)
        return self.root

    def _decorator(self, add: Callable[..., None], name: str, *options: Any) -> Callable[[F], F]:
        def register(function: F) -> F:
            self._require_unloaded()
            add(name, function, *options)
            return function

        return register

    def _require_unloaded(self) -> None:
        if self.root is not None:
            raise HostlatchError("Register endpoints and settings before the Host is served.")

    def _loaded(self) -> Root:
        if self.root is None:
            raise HostlatchError("The Host is not running yet. Ask from a handler or `on_start`.")
        return self.root
