"""The root context: boots credentials, settings, the Connection and static serving."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import guard
from hostlatch.credentials import CredentialProvider
from hostlatch.gate.token import new_token
from hostlatch.host.connection import Connection
from hostlatch.host.frontend import Frontend, is_asset
from hostlatch.host.lifespan import Hook, Lifespan
from hostlatch.host.registry import Registry
from hostlatch.host.services import lockout
from hostlatch.host.services.credentials import Credentials
from hostlatch.host.services.settings import CONNECTION, Settings, SettingsStore, Values
from hostlatch.messages.asgi import App


@dataclass
class Blueprint:
    """What a Host's author declared."""

    name: str
    static: Path | None
    console: bool
    registry: Registry = field(default_factory=Registry)
    lifespan: Lifespan = field(default_factory=Lifespan)
    settings_types: dict[str, type] = field(default_factory=dict)


class Root:
    """A loaded Host. It outlives reloads, and so do its token, its Sessions and its streams."""

    # No page of a Host reads `/?token=`, so the gate cleans any value away.
    owns_token_parameter = False

    def __init__(
        self,
        blueprint: Blueprint,
        store: SettingsStore,
        flags: Values,
        *,
        home: Path,
        token: str | None = None,
        credentials: CredentialProvider | None = None,
    ) -> None:
        self.home = home
        self._started_at = time.time_ns() // 1_000_000
        frontend = Frontend(blueprint.static).handle if blueprint.static else None
        self.settings = Settings(store, blueprint.settings_types, flags)
        in_force = self.settings.current[CONNECTION]
        self.gate = Gate(
            blueprint.name,
            home=home,
            credentials=credentials,
            trusted_hosts=in_force.trusted_hosts,
            cookie_max_age_days=in_force.cookie_max_age_days,
            token=token or new_token(),
        )
        self.credentials = Credentials(self.gate.credentials)

        self.registry = blueprint.registry.copy()
        self.registry.add_remote("host/describe", self._describe)
        self.settings.register(self.registry, self.gate.reloading)
        lockout.register(self.registry, self.gate)
        self.credentials.register(self.registry)
        on_stop = [self._add_console()] if blueprint.console else []
        lifespan = Lifespan(blueprint.lifespan.on_start, [*blueprint.lifespan.on_stop, *on_stop])
        # The Connection is not kept, so the only way to it leads through the gate.
        inner = self._behind_gate(Connection(self.registry, frontend, lifespan))
        self.app = guard(inner, self.gate, self)

    def reload(self) -> None:
        """Read the settings and the secret again. If either fails, nothing changes."""
        with self.settings.rereading() as rules, self.gate.reloading(rules):
            pass

    def is_api(self, path: str) -> bool:
        return self.registry.is_api(path)

    def is_public(self, path: str) -> bool:
        return is_asset(path) and not self.registry.is_api(path)

    async def _describe(self) -> Values:
        endpoints = sorted([*self.registry.calls, *self.registry.streams])
        return {"name": self.gate.name, "endpoints": endpoints, "startedAt": self._started_at}

    def _behind_gate(self, connection: Connection) -> App:
        return connection.handle

    def _add_console(self) -> Hook:
        # These need an operating system, which the preview lacks.
        from hostlatch.host.services import models, sessions

        models.register(self.registry, self.credentials)
        return sessions.register(self.registry)
