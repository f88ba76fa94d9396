"""What an author, a launcher and an adapter hold: one tool's login, whichever policy is current."""

import base64
import re
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from hostlatch.activation.activations import Activations, Listener, notify
from hostlatch.activation.complaints import Complaints
from hostlatch.activation.leases import Leases
from hostlatch.activation.revocations import TRUSTED_FOR_SECONDS, Revocations
from hostlatch.activation.watch import Watch
from hostlatch.credentials import CredentialProvider
from hostlatch.gate.grant import Grant
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.policy import Policy
from hostlatch.gate.replies import Distrusted, Replies, SignedIn
from hostlatch.gate.request import Request
from hostlatch.gate.rules import DEFAULT_COOKIE_DAYS, Rules
from hostlatch.gate.token import checked_token
from hostlatch.messages.http import Reply
from hostlatch.storage.home import StrPath, checked_name, resolve_home
from hostlatch.system.forks import after_fork

_TRUSTED_FOR_NS = int(TRUSTED_FOR_SECONDS * 1e9)


class Gate:
    """One tool's login. Creating it loads the signing secret, or creates it on first use.

    `name` selects the tool's own home folder, unless `home` or `credentials` is given.
    `title` and `advice` are text for the page that asks a visitor to sign in.
    `token` is for workers that must share one; by default the gate makes its own.
    `clock` gives nanoseconds since the epoch.
    """

    _looked_at: int | None

    def __init__(
        self,
        name: str,
        *,
        home: StrPath | None = None,
        trusted_hosts: Iterable[str] = (),
        cookie_max_age_days: float = DEFAULT_COOKIE_DAYS,
        title: str | None = None,
        advice: str | None = None,
        token: str | None = None,
        credentials: CredentialProvider | None = None,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self.name = checked_name(name)
        rules = Rules(trusted_hosts, cookie_max_age_days)
        if token is not None:
            checked_token(token)
        self.home: Path | None = None
        revocations = None
        if credentials is None:
            from hostlatch.credentials.file import FileCredentials  # Absent in the preview.

            self.home = resolve_home(name, home)
            credentials = FileCredentials(self.home)
            revocations = Revocations(credentials.location)
        self.credentials = credentials
        replies = Replies("/", title, advice)
        self._activations = Activations(credentials, revocations, token, rules, replies)
        # The port for which this process or a parent has printed this token's URL.
        self.announced_port: int | None = None
        if inherited := self._activations.inherited:
            self.announced_port = inherited.port
            self.land_on(inherited.landing)
            self.present(title=title or inherited.title, advice=advice or inherited.advice)
        # Called from any thread: after each reload or revocation, and after each exchange.
        self.on_reload = self._activations.on_reload
        self.on_exchange: set[Listener] = set()
        self._clock = clock
        self._complaints = Complaints()
        self._start_afresh()
        _gates.add(self)

    @property
    def token(self) -> str:
        """The launch token. `GET /?token=...` trades it for the cookie."""
        return self._activations.look().token

    @property
    def landing_path(self) -> str:
        return self._activations.policy.replies.landing

    def is_token(self, candidate: str) -> bool:
        return self._activations.policy.is_token(candidate)

    def private_hostname(self, port: int) -> str:
        """Return a name that only this tool uses, so that no other port receives its cookie."""
        label = re.sub(r"[._]", "-", self.name.lower())
        secret_part = self._activations.look().signer.derive("private-hostname", str(port))
        return f"{label}-{base64.b32encode(secret_part)[:12].decode().lower()}.localhost"

    def land_on(self, path: str) -> None:
        """Make the launch link lead to `path`."""
        self._activations.change_replies(lambda old: Replies(path, old.title, old.advice))

    def present(self, *, title: str | None = None, advice: str | None = None) -> None:
        """Change the sign-in page's text. What is not given stays."""
        self._activations.change_replies(
            lambda old: Replies(old.landing, title or old.title, advice or old.advice)
        )

    def reload(self) -> None:
        """Load the secret again. The token stays. If loading fails, nothing changes."""
        with self.reloading():
            pass

    def reloading(self, rules: Rules | None = None) -> AbstractContextManager[None]:
        """Build the next policy, run the block, and swap only if both succeeded."""
        return self._activations.reloading(rules)

    def hand_over(self, port: int) -> None:
        """Let the gates of processes started from now on use this token."""
        self.announced_port = port
        self._activations.hand_over(port)

    def check(self, request: Request, paths: Paths) -> Grant | Reply:
        now = self._clock()
        verdict = self._policy_at(now).check(request, paths, now)
        if isinstance(verdict, Grant):
            return verdict
        if isinstance(verdict, SignedIn):
            notify(self.on_exchange)
        elif isinstance(verdict, Distrusted):
            self._complaints.log(verdict.cause)
        return verdict

    def is_signed_in(self, request: Request, rules: Rules | None = None) -> bool:
        """Whether `request` has a valid login, whatever it asks for. With `rules`, under those."""
        plain = Request("GET", "/", None, b"", request.headers, request.user)
        now = self._clock()
        policy = self._policy_at(now)
        if rules is not None:
            policy = Policy(policy.signer, policy.token, rules, policy.replies)
        return isinstance(policy.check(plain, PublicPaths(()), now), Grant)

    def upholds(self, grant: Grant) -> bool:
        """Whether the login behind `grant` still holds at this moment."""
        now = self._clock()
        return self._policy_at(now).upholds(grant, now)

    def watch(self) -> None:
        """Notice revocations and end lapsed requests from now on. The first request does this."""
        self._watch.start()

    def close(self) -> None:
        """End the gate's thread. Another request would start it again."""
        self._watch.stop()
        self._looked_at = None

    def _policy_at(self, now: int) -> Policy:
        # The thread keeps this true, so requests do no I/O. It is false for the first request,
        # and when the thread fell behind: after Ctrl-Z, a sleeping laptop or a fork.
        if self._looked_at is not None and abs(now - self._looked_at) < _TRUSTED_FOR_NS:
            return self._activations.policy
        self.watch()
        return self._look(now)

    def _look(self, now: int) -> Policy:
        policy = self._activations.look()
        self._looked_at = now if policy is self._activations.policy else None
        return policy

    def _make_round(self) -> None:
        self._look(self._clock())
        self.leases.sweep(self.upholds)

    def _start_afresh(self) -> None:
        self.leases = Leases()
        self._watch = Watch(self._make_round)
        self._looked_at = None

    def __repr__(self) -> str:
        return f"Gate({self.name!r})"


def _forget_the_parents_threads() -> None:
    for gate in _gates:
        gate._activations.after_fork()
        gate._start_afresh()


_gates: weakref.WeakSet[Gate] = weakref.WeakSet()
after_fork(_forget_the_parents_threads)
