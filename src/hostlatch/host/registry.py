"""Every endpoint of a Host. The Connection serves these, and the gate stands before it."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec import Raw

from hostlatch.errors import HostlatchError
from hostlatch.host.handlers import Function, Items, as_coroutine, as_remote, as_stream
from hostlatch.host.remote import Arguments, decode_payload

MUX_PATH = "/api/remote.mux"
DEFAULT_ROUTE_BODY_BYTES = 1024**3

_WORD = r"[A-Za-z0-9_$-]+"
_SEGMENT = r"(?!\.\.?(?:/|\Z))[A-Za-z0-9_$.-]+"
_ENDPOINT = re.compile(rf"{_SEGMENT}(?:/{_SEGMENT})*")

Invoke = Callable[[Raw], Awaitable[object]]


class Stream(NamedTuple):
    """An open stream. One that listens to its reader has `hear`, which gets each item in order."""

    items: Items
    hear: Callable[[Raw], None] | None = None


@dataclass(frozen=True)
class Route:
    methods: frozenset[str]
    handler: Callable[[Any], Awaitable[Any]]
    max_body_bytes: int


@dataclass
class Registry:
    calls: dict[str, Invoke] = field(default_factory=dict)  # Remote and API Proxy, by endpoint.
    streams: dict[str, Callable[[Raw], Stream]] = field(default_factory=dict)
    channels: dict[str, Callable[[str, Raw], Awaitable[object]]] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)  # By what follows `/api/`.

    def copy(self) -> "Registry":
        return Registry({**self.calls}, {**self.streams}, {**self.channels}, {**self.routes})

    def add_remote(self, name: str, function: Function, *, camel_case: bool = False) -> None:
        self._claim_method(name)
        parse, call = Arguments(name, function, camel_case=camel_case).parse, as_remote(function)
        self.calls[name] = lambda payload: call(**parse(payload))

    def add_stream(self, name: str, function: Function, *, camel_case: bool = False) -> None:
        self._claim_method(name)
        start = as_stream(name, function)
        parse = Arguments(name, function, camel_case=camel_case).parse
        self.streams[name] = lambda payload: Stream(start(**parse(payload)))

    def add_two_way_stream(self, name: str, start: Callable[..., Stream]) -> None:
        self._claim_method(name)
        parse = Arguments(name, start, camel_case=True).parse
        self.streams[name] = lambda payload: start(**parse(payload))

    def add_on_demand(
        self, calls: list[str], streams: list[str], load: Callable[["Registry"], None]
    ) -> None:
        """Claim these names. To keep start-up short, `load` registers them at first use."""

        @cache
        def loaded() -> Registry:
            endpoints = Registry()
            load(endpoints)
            return endpoints

        for name in (*calls, *streams):
            self._claim_method(name)
        for name in calls:
            self.calls[name] = partial(lambda name, raw: loaded().calls[name](raw), name)
        for name in streams:
            self.streams[name] = partial(lambda name, raw: loaded().streams[name](raw), name)

    def add_proxy(self, name: str, function: Function) -> None:
        self._claim(name, rf"{_WORD}(?:\.{_WORD})+", "NAMESPACE.METHOD")
        call = as_coroutine(function)
        self.calls[name] = lambda payload: call(decode_payload(payload))

    def add_channel(self, name: str, function: Function) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._~-]+", name) or name in ("api", ".", ".."):
            raise HostlatchError(f"{name!r} is not a channel name: one path segment, not 'api'.")
        if name in self.channels:
            raise HostlatchError(f"The channel {name!r} is registered twice.")
        call = as_coroutine(function)
        self.channels[name] = lambda endpoint, payload: call(endpoint, decode_payload(payload))

    def add_route(
        self, path: str, function: Function, methods: Iterable[str], max_body_bytes: int
    ) -> None:
        name = path.removeprefix("/api/")
        if name == path or not _ENDPOINT.fullmatch(name):
            raise HostlatchError(f"{path!r} is not a literal path under /api/.")
        self._claim(name, _ENDPOINT.pattern, "a path")
        allowed = frozenset(method.upper() for method in methods)
        if not allowed or isinstance(methods, str):
            raise HostlatchError(f"{path}: give its methods as a list, such as ['GET'].")
        self.routes[name] = Route(allowed, as_coroutine(function), max_body_bytes)

    def find_channel(self, path: str) -> tuple[str, Invoke] | None:
        channel, _, endpoint = path[1:].partition("/")
        if channel in self.channels and _ENDPOINT.fullmatch(endpoint):
            return endpoint, partial(self.channels[channel], endpoint)
        return None

    def is_api(self, path: str) -> bool:
        first = path[1:].partition("/")[0]
        return first == "api" or first in self.channels

    def _claim_method(self, name: str) -> None:
        self._claim(name, rf"{_SEGMENT}/{_SEGMENT}", "NAMESPACE/METHOD")

    def _claim(self, name: str, pattern: str, form: str) -> None:
        if not re.fullmatch(pattern, name):
            raise HostlatchError(f"{name!r} does not have the form {form}.")
        if name in (*self.calls, *self.streams, *self.routes, MUX_PATH.removeprefix("/api/")):
            raise HostlatchError(f"/api/{name} is already registered. Choose another name.")
