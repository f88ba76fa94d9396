"""Ends the requests in flight whose login has ended. Adapters say how, and never when.

A lease is held from the moment that a request is admitted. One sweep finds that it has lapsed, and
the next one ends it. In between, the reply to a call that ended its own login can still get out.
"""

from collections.abc import Callable
from typing import Protocol

from hostlatch.gate.grant import Grant

# How a WebSocket is closed, and how long it and the app then get to wind up by themselves.
CLOSE_CODE, CLOSE_REASON = 1008, "unauthorized"
GRACE_SECONDS = 0.5


class Tenant(Protocol):
    """A request in flight, or a connection on behalf of its latest request."""

    @property
    def grant(self) -> Grant: ...

    def end(self) -> None:
        """Cut the request off. This is called once, from any thread, and must not block."""


class Leases:
    def __init__(self) -> None:
        # Threads share this without a lock, since each use is one operation on the set.
        self._held: set[Tenant] = set()
        self._lapsed: set[Tenant] = set()
        self.hold = self._held.add
        self.release = self._held.discard

    def sweep(self, upholds: Callable[[Grant], bool]) -> None:
        lapsed = {tenant for tenant in self._held.copy() if not upholds(tenant.grant)}
        for tenant in lapsed & self._lapsed:
            self.release(tenant)
            tenant.end()
        self._lapsed = lapsed - self._lapsed
