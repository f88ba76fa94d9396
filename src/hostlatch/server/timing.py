"""How long a connection may wait, and which ones go first when there is no room."""

import asyncio
import time
from collections.abc import Callable

from hostlatch.gate.request import Request
from hostlatch.messages.http import OWNER
from hostlatch.server import limits
from hostlatch.server.connection import Connection
from hostlatch.server.cycle import Cycle
from hostlatch.system.peers import find_peer


class TimedConnection(Connection):
    """A tick each second replaces uvicorn's timer for each request, which any byte disarms."""

    on_open: Callable[["TimedConnection"], None]
    _idle_seconds = 0
    _progress: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._opened_at = time.monotonic()
        self.on_open(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._progress = None  # Its cycles refer to us, so we would stay in memory.

    def tick(self, is_signed_in: Callable[[Request], bool]) -> None:
        unsent = self.transport.get_write_buffer_size()
        delivered = (self.answering.bytes_written if self.answering else 0) - unsent
        progress = (self.cycle, self.answering, delivered)
        self._idle_seconds = self._idle_seconds + 1 if progress == self._progress else 0
        self._progress = progress
        if self._has_waited_too_long(unsent, is_signed_in):
            self.transport.abort()

    def claim_to_stay(self) -> tuple[bool, bool, int, float]:
        """When there is no room, the connections with the lowest claims go first."""
        return self._is_busy(), self._user == OWNER, -self._idle_seconds, self._opened_at

    def is_in_use(self, is_signed_in: Callable[[Request], bool]) -> bool:
        """Whether a user who signed in is waiting for it. They may pause as long as they like."""
        if not self._is_busy() or self.cycle is None:
            return False
        cycle = self.answering or self.cycle
        if cycle.is_accepted:
            return not cycle.response_complete
        return is_signed_in(cycle.request())

    def _is_busy(self) -> bool:
        return self.owes_reply() or self.transport.get_write_buffer_size() > 0

    def _has_waited_too_long(self, unsent: int, is_signed_in: Callable[[Request], bool]) -> bool:
        idle = self._idle_seconds
        is_deaf = self._is_half_closed or self.flow.read_paused  # We would not hear it leave.
        if is_deaf and idle > limits.SUSPECT_SECONDS and self._has_left():
            return True
        if unsent:
            return idle > limits.STALLED_SECONDS and not self.is_in_use(is_signed_in)
        if self._is_half_closed and self.answering is not None:
            return idle > self._patience_after_half_close(self.answering)
        waits_for_client = self.answering is None or self.answering.more_body
        return waits_for_client and idle > limits.IDLE_SECONDS and not self.is_in_use(is_signed_in)

    def _patience_after_half_close(self, cycle: Cycle) -> int:
        """A client that has left looks the same, through a tunnel and outside Linux."""
        if cycle.response_started and find_peer(self.client, self.server) is None:
            return limits.SUSPECT_SECONDS
        return limits.STALLED_SECONDS
