"""The long-lived half of the gate: it keeps the token and swaps the policy."""

import base64
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hostlatch.credentials import CredentialProvider
from hostlatch.credentials.signing import load_secret
from hostlatch.gate.cookie import Signer
from hostlatch.gate.policy import Clock, Policy
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS, Rules
from hostlatch.gate.token import Handover, checked_token, new_token
from hostlatch.storage.home import StrPath, checked_name, resolve_home

Listener = Callable[[], object]


class Gate:
    """One tool's login. Creating it loads the signing secret, or creates it on first use.

    `name` selects the tool's own home folder, unless `home` or `credentials` is given.
    `token` is for workers that must share one; by default the gate makes its own.
    `clock` gives nanoseconds since the epoch.
    """

    def __init__(
        self,
        name: str,
        *,
        home: StrPath | None = None,
        trusted_hosts: Iterable[str] = (),
        cookie_max_age_days: float = DEFAULT_COOKIE_DAYS,
        token: str | None = None,
        credentials: CredentialProvider | None = None,
        clock: Clock = time.time_ns,
    ) -> None:
        self.name = checked_name(name)
        rules = Rules(trusted_hosts, cookie_max_age_days)
        if token is not None:
            checked_token(token)
        self.home: Path | None = None
        if credentials is None:
            from hostlatch.credentials.file import FileCredentials  # Absent in the preview.

            self.home = resolve_home(name, home)
            credentials = FileCredentials(self.home)
        self.credentials = credentials
        # Called from any thread: after each new policy, and after each exchange.
        self.on_reload: set[Listener] = set()
        self.on_exchange: set[Listener] = set()
        self._reload_lock = threading.Lock()

        signer = Signer(load_secret(credentials))
        inherited = None
        if token is None and self.home is not None:
            inherited = Handover(credentials.location, signer).accept()
        # The port for which this process or a parent has printed this token's URL.
        self.announced_port = inherited[1] if inherited else None
        token = inherited[0] if inherited else token or new_token()
        self.policy = Policy(signer, token, rules, clock, self._exchanged)

    @property
    def token(self) -> str:
        """The launch token. `GET /?token=...` trades it for the cookie."""
        return self.policy.token

    def is_token(self, candidate: str) -> bool:
        return self.policy.is_token(candidate)

    def private_hostname(self, port: int) -> str:
        """Return a name that only this tool uses, so that no other port receives its cookie."""
        label = re.sub(r"[._]", "-", self.name.lower())
        suffix = base64.b32encode(self.policy.signer.derive("private-hostname", str(port)))[:12]
        return f"{label}-{suffix.decode().lower()}.localhost"

    def reload(self) -> None:
        """Load the secret again. The token stays. If loading fails, nothing changes."""
        with self.reloading():
            pass

    @contextmanager
    def reloading(self, rules: Rules | None = None, *, renew_token: bool = False) -> Iterator[None]:
        """Build the next policy, run the block, and swap only if both succeeded."""
        with self._reload_lock:
            old = self.policy
            signer = Signer(load_secret(self.credentials))
            token = new_token() if renew_token else old.token
            policy = Policy(signer, token, rules or old.rules, old.clock, self._exchanged)
            yield
            self.policy = policy
        _notify(self.on_reload)

    def hand_over(self, port: int) -> None:
        """Let the gates of processes started from now on use this token."""
        self.announced_port = port
        Handover(self.credentials.location, self.policy.signer).offer(self.token, port)

    def _exchanged(self) -> None:
        _notify(self.on_exchange)

    def __repr__(self) -> str:
        return f"Gate({self.name!r})"


def _notify(listeners: set[Listener]) -> None:
    for listener in listeners.copy():
        listener()
