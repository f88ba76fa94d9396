"""The succession of one gate's policies.

A reload loads the secret again and keeps the token. A revocation changes both. From the moment that
a revocation is seen until its secret is loaded, a policy that admits nobody stands in.
"""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hostlatch.activation.revocations import Revocations, Stamp
from hostlatch.activation.tokens import Handover, Inheritance, lineage_of, renewed_token
from hostlatch.credentials import CredentialProvider
from hostlatch.credentials.signing import SECRET_BYTES, load_secret
from hostlatch.errors import HostlatchError
from hostlatch.gate.cookie import Signer
from hostlatch.gate.policy import Policy
from hostlatch.gate.replies import Replies
from hostlatch.gate.rules import Rules
from hostlatch.gate.token import new_token

logger = logging.getLogger("hostlatch")

Listener = Callable[[], object]


class Activations:
    """`revocations` is None for credentials that no other process can reach."""

    def __init__(
        self,
        credentials: CredentialProvider,
        revocations: Revocations | None,
        token: str | None,
        rules: Rules,
        replies: Replies,
    ) -> None:
        self._credentials = credentials
        self._revocations = revocations
        self._lock = threading.Lock()
        self.on_reload: set[Listener] = set()
        self.inherited: Inheritance | None = None
        # Before the secret is read, so that no revocation can fall between the two unseen.
        self._obeyed: Stamp = revocations.stamp() if revocations else None
        self._failed_on: Stamp = None
        signer = self._load_signer()
        if token is None and revocations is not None:
            self.inherited, token = Handover(credentials.location, signer).accept()
        self._lineage, token = self._first_token(signer, token)
        self.policy = Policy(signer, token, rules, replies)

    def look(self) -> Policy:
        """Obey any new revocation. Return `policy`, or its stand-in if that has to wait."""
        stamp = self._revocations.stamp() if self._revocations else None
        if stamp in (None, self._obeyed) or self._obey(stamp):
            return self.policy
        nobodys = Signer(secrets.token_bytes(SECRET_BYTES))
        return Policy(nobodys, new_token(), self.policy.rules, self.policy.replies)

    @contextmanager
    def reloading(self, rules: Rules | None) -> Iterator[None]:
        with self._lock:
            old = self.policy
            policy = Policy(self._load_signer(), old.token, rules or old.rules, old.replies)
            yield
            self.policy = policy
        notify(self.on_reload)

    def change_replies(self, change: Callable[[Replies], Replies]) -> None:
        with self._lock:
            old = self.policy
            self.policy = Policy(old.signer, old.token, old.rules, change(old.replies))

    def hand_over(self, port: int) -> None:
        policy, replies = self.policy, self.policy.replies
        inheritance = Inheritance(
            port, self._lineage, replies.landing, replies.title, replies.advice
        )
        Handover(self._credentials.location, policy.signer).offer(inheritance, policy.token)

    def after_fork(self) -> None:
        self._lock = threading.Lock()  # The thread that held it may not exist here.

    def _load_signer(self) -> Signer:
        return Signer(load_secret(self._credentials))

    def _first_token(self, signer: Signer, token: str | None) -> tuple[str, str]:
        """Return the lineage, and the token to use in place of one that was given or inherited."""
        if self.inherited is None:
            token = token or new_token()
            lineage = lineage_of(token)
            is_revoked = self._revocations and self._revocations.is_retired(lineage)
            return lineage, renewed_token(signer, lineage) if is_revoked else token
        if token is None and self._obeyed is None:  # A revocation would explain it.
            raise HostlatchError(
                "The signing secret has changed since the parent process printed its URL. "
                "Restart the whole server."
            )
        return self.inherited.lineage, token or renewed_token(signer, self.inherited.lineage)

    def _obey(self, stamp: Stamp) -> bool:
        assert self._revocations is not None
        # A reload may hold the lock for many seconds, and old logins must not last that long.
        if not self._lock.acquire(blocking=False):
            return False
        try:
            signer, old = self._load_signer(), self.policy
            self._revocations.retire(self._lineage)
            token = renewed_token(signer, self._lineage)
            self.policy = Policy(signer, token, old.rules, old.replies)
            self._obeyed = stamp
        except (HostlatchError, OSError) as error:
            if stamp != self._failed_on:
                self._failed_on = stamp
                logger.error("hostlatch: nobody can sign in until this is mended. %s", error)
            return False
        finally:
            self._lock.release()
        notify(self.on_reload)
        return True


def notify(listeners: set[Listener]) -> None:
    for listener in listeners.copy():
        try:
            listener()
        except Exception:  # It must not stop the gate's thread, or fail someone's request.
            logger.exception("hostlatch: a listener of the gate failed.")
