"""Typed settings, one struct or dataclass for each namespace."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Struct, field

from hostlatch.errors import HostlatchError
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS, Rules
from hostlatch.host.registry import Registry
from hostlatch.host.values import with_defaults
from hostlatch.host.wire import RemoteError, encode

CONNECTION = "connection"

Values = dict[str, Any]


class ConnectionSettings(Struct, rename="camel"):
    """Who can reach this Host, and how long a login lasts."""

    cookie_max_age_days: Annotated[
        int | float,
        Meta(
            title="Login lifetime (days)",
            description="Shortening it ends the logins that were made under the longer one.",
        ),
    ] = DEFAULT_COOKIE_DAYS
    trusted_hosts: Annotated[
        list[str],
        Meta(title="Trusted hosts", description="Names besides localhost: host or host:port."),
    ] = field(default_factory=list)

    def rules(self) -> Rules:
        return Rules(self.trusted_hosts, self.cookie_max_age_days)


class _Change(Struct):
    name: str
    patch: Values  # Here None restores the default.
    clear: tuple[str, ...]  # These become None.
    expected: Values | None  # The values that the caller saw, if it wants them checked.

    def applied_to(self, stored: Values) -> Values:
        restored = [key for key, value in self.patch.items() if value is None]
        kept = {key: value for key, value in (stored | self.patch).items() if key not in restored}
        return kept | dict.fromkeys(self.clear)


class SettingsStore(Protocol):
    @property
    def location(self) -> str: ...

    def read(self) -> Mapping[str, Values]: ...

    def update(self, namespace: str, change: Callable[[Values], Values]) -> None: ...


class MemorySettings:
    location = "the in-memory settings"

    def __init__(self) -> None:
        self._stored: dict[str, Values] = {}

    def read(self) -> Mapping[str, Values]:
        return self._stored

    def update(self, namespace: str, change: Callable[[Values], Values]) -> None:
        self._stored[namespace] = change(self._stored.get(namespace, {}))


class Settings:
    """The values in force. `flags` override what is stored for the connection."""

    def __init__(self, store: SettingsStore, types: Mapping[str, type], flags: Values) -> None:
        self._store = store
        self._types = {CONNECTION: ConnectionSettings, **types}
        self._flags = flags
        self._lock = threading.Lock()
        self.current = self._read_all()

    def register(
        self, registry: Registry, reloading: Callable[[Rules], AbstractContextManager[None]]
    ) -> None:
        async def describe() -> Values:
            namespaces = [
                {
                    "ns": name,
                    "schema": _schema(self._types[name]),
                    "value": value,
                    "overridden": list(self._flags) if name == CONNECTION else [],
                }
                for name, value in self.current.items()
            ]
            return {"writable": True, "namespaces": namespaces}

        def update(
            ns: str, patch: Values, clear: tuple[str, ...] = (), expected: Values | None = None
        ) -> Values:
            try:
                return {"value": self._update(_Change(ns, patch, clear, expected), reloading)}
            except HostlatchError as error:
                raise RemoteError("settings/rejected", str(error), {"ns": ns}) from None

        registry.add_remote("settings/describe", describe)
        registry.add_remote("settings/update", update)

    @contextmanager
    def rereading(self) -> Iterator[Rules]:
        """Read the store again. The new values take effect if the block succeeds."""
        with self._lock:
            fresh = self._read_all()
            yield fresh[CONNECTION].rules()
            self.current = fresh

    def _read_all(self) -> Values:
        stored = self._store.read()
        return {name: self._effective(name, stored.get(name, {})) for name in self._types}

    def _update(
        self, change: _Change, reloading: Callable[[Rules], AbstractContextManager[None]]
    ) -> Any:
        name = change.name
        if name not in self._types:
            raise HostlatchError(f"There is no settings namespace {name!r}.")
        self._convert(name, change.patch | dict.fromkeys(change.clear), strict=True)
        if required := [key for key in change.clear if not self._fields(name)[key]]:
            raise HostlatchError(f"The {name} setting {required[0]!r} needs a value.")

        def checked_and_applied(stored: Values) -> Values:
            if change.expected is not None:
                now = self._effective(name, stored)
                if _as_a_browser_reads(now) != _as_a_browser_reads(change.expected):
                    problem = f"The {name} settings were changed elsewhere. Nothing was saved."
                    raise RemoteError("settings/conflict", problem, {"ns": name, "value": now})
            return change.applied_to(stored)

        with self._lock:
            value = self._effective(name, checked_and_applied(self._store.read().get(name, {})))
            # Stored only if the reload works, and in force only if it was stored.
            with reloading(value.rules()) if name == CONNECTION else nullcontext():
                self._store.update(name, checked_and_applied)
            self.current = {**self.current, name: value}
        return value

    def _effective(self, name: str, stored: Values) -> Any:
        try:
            # Not strict, so that a number which someone quoted in the file is still a number.
            value = self._convert(name, stored, strict=False)
        except HostlatchError as error:
            raise HostlatchError(f"{self._store.location}: {error}") from None
        if name == CONNECTION and self._flags:
            return self._convert(name, stored | self._flags, strict=False)
        return value

    def _fields(self, name: str) -> dict[str, bool]:
        """Return each setting's key, and whether it may be None."""
        info: Any = msgspec.inspect.type_info(self._types[name])
        return {entry.encode_name: _allows_none(entry.type) for entry in info.fields}

    def _convert(self, name: str, values: Values, *, strict: bool) -> Any:
        known = self._fields(name)
        if unknown := [key for key in values if key not in known]:
            raise HostlatchError(f"{name} has no setting {unknown[0]!r}, only {', '.join(known)}.")
        given = {key: value for key, value in values.items() if value is not None or known[key]}
        try:
            value: Any = msgspec.convert(given, self._types[name], strict=strict)
        except msgspec.ValidationError as error:
            raise HostlatchError(f"In the {name} settings: {error}.") from None
        if name == CONNECTION:
            value.rules()
        return with_defaults(value)


def check_settings_type(kind: type) -> None:
    info = msgspec.inspect.type_info(kind)
    if not isinstance(info, msgspec.inspect.StructType | msgspec.inspect.DataclassType) or any(
        entry.required for entry in info.fields
    ):
        raise HostlatchError(
            f"{kind.__name__} must be a dataclass or msgspec.Struct whose fields all have defaults."
        )
    try:
        _schema(kind)
    except TypeError:
        raise HostlatchError(
            f"{kind.__name__} has a field of a type that settings cannot hold. Use JSON's types, "
            "enums and dataclasses, and a str for a path."
        ) from None


def _allows_none(kind: msgspec.inspect.Type) -> bool:
    if isinstance(kind, msgspec.inspect.Metadata):
        return _allows_none(kind.type)
    return isinstance(kind, msgspec.inspect.UnionType) and kind.includes_none


def _as_a_browser_reads(value: object) -> object:
    """JavaScript has only floats, so a huge integer comes back from it rounded."""
    return json.loads(encode(value), parse_int=float)


@cache
def _schema(kind: type) -> Values:
    """Return a JSON Schema that has the namespace's own fields at its top."""
    schema = msgspec.json.schema(kind)
    definitions = schema["$defs"]
    own: Values = definitions[schema["$ref"].rpartition("/")[2]]
    return own | {"$defs": definitions} if len(definitions) > 1 else own
