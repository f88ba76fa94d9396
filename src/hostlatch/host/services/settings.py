"""Typed settings, one struct or dataclass for each namespace."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Struct, field

from hostlatch.errors import HostlatchError
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS, Rules
from hostlatch.host.registry import Registry
from hostlatch.host.wire import RemoteError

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
        schemas = {name: _schema(kind) for name, kind in self._types.items()}

        async def describe() -> Values:
            namespaces = [
                {
                    "ns": name,
                    "schema": schemas[name],
                    "value": value,
                    "overridden": list(self._flags) if name == CONNECTION else [],
                }
                for name, value in self.current.items()
            ]
            return {"writable": True, "namespaces": namespaces}

        def update(ns: str, patch: Values) -> None:
            try:
                self._update(ns, patch, reloading)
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
        self, name: str, patch: Values, reloading: Callable[[Rules], AbstractContextManager[None]]
    ) -> None:
        if name not in self._types:
            raise HostlatchError(f"There is no settings namespace {name!r}.")
        self._convert(name, patch, strict=True)

        def patched(stored: Values) -> Values:
            return {key: value for key, value in (stored | patch).items() if value is not None}

        with self._lock:
            value = self._effective(name, patched(self._store.read().get(name, {})))
            # Stored only if the reload works, and in force only if it was stored.
            with reloading(value.rules()) if name == CONNECTION else nullcontext():
                self._store.update(name, patched)
            self.current = {**self.current, name: value}

    def _effective(self, name: str, stored: Values) -> Any:
        try:
            # Not strict, so that a number which someone quoted in the file is still a number.
            value = self._convert(name, stored, strict=False)
        except HostlatchError as error:
            raise HostlatchError(f"{self._store.location}: {error}") from None
        if name == CONNECTION and self._flags:
            return self._convert(name, stored | self._flags, strict=False)
        return value

    def _convert(self, name: str, values: Values, *, strict: bool) -> Any:
        kind = self._types[name]
        info: Any = msgspec.inspect.type_info(kind)
        known = [entry.encode_name for entry in info.fields]
        if unknown := [key for key in values if key not in known]:
            raise HostlatchError(f"{name} has no setting {unknown[0]!r}, only {', '.join(known)}.")
        given = {key: value for key, value in values.items() if value is not None}
        try:
            value: Any = msgspec.convert(given, kind, strict=strict)
        except msgspec.ValidationError as error:
            raise HostlatchError(f"In the {name} settings: {error}.") from None
        if name == CONNECTION:
            value.rules()
        return value


def check_settings_type(kind: type) -> None:
    info = msgspec.inspect.type_info(kind)
    if not isinstance(info, msgspec.inspect.StructType | msgspec.inspect.DataclassType) or any(
        entry.required for entry in info.fields
    ):
        raise HostlatchError(
            f"{kind.__name__} must be a dataclass or msgspec.Struct whose fields all have defaults."
        )


def _schema(kind: type) -> Values:
    """Return a JSON Schema that has the namespace's own fields at its top."""
    schema = msgspec.json.schema(kind)
    definitions = schema["$defs"]
    own: Values = definitions[schema["$ref"].rpartition("/")[2]]
    return own | {"$defs": definitions} if len(definitions) > 1 else own
