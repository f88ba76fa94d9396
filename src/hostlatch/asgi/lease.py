"""Ends a WebSocket or a streaming response when the cookie behind it stops being valid."""

import asyncio
from contextlib import suppress
from typing import Any

from hostlatch.activation import Gate
from hostlatch.gate.policy import Grant, Policy
from hostlatch.messages.asgi import Message, Send

# Timers stand still while a laptop sleeps and cookies do not, so look at the clock this often.
_RECHECK_SECONDS = 5.0
# How long an app gets to notice the farewell and clean up by itself.
_GRACE_SECONDS = 0.5


class LoginEndedError(ConnectionAbortedError):
    """Raised by `send` once the login has ended. ASGI asks for an OSError on a closed stream."""


class Lease:
    """Watches one stream. On a lapse it sends `farewell`, if there is one, and cancels `task`."""

    def __init__(
        self,
        gate: Gate,
        grant: Grant,
        task: asyncio.Task[Any],
        send: Send,
        farewell: Message | None,
    ) -> None:
        self.lapsed = False
        self._gate = gate
        self._grant = grant
        self._task = task
        self._send = send
        self._farewell = farewell
        self._loop = task.get_loop()
        self._saying_farewell: asyncio.Task[None] | None = None
        self._cancelled_task = False
        self._released = False
        self._upheld_by: Policy | None = None
        self._timer: asyncio.Handle = self._loop.call_soon(self._recheck)
        gate.on_reload.add(self._reloaded)

    def before_sending(self, message: Message) -> None:
        # A stream that never waits gives no timer a turn.
        policy = self._gate.policy
        if policy is not self._upheld_by or policy.clock() >= self._grant.end:
            self._recheck()
        if self.lapsed:
            raise LoginEndedError
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._release()  # What the app does after its response is no stream.

    def explains(self, error: BaseException) -> bool:
        """Whether `error` is only the app's reaction to the lapse."""
        if isinstance(error, asyncio.CancelledError):
            return self._cancelled_task and self._task.uncancel() == 0
        return self.lapsed and isinstance(error, Exception)

    async def close(self) -> None:
        self._release()
        if self._saying_farewell is not None:
            await self._saying_farewell

    def _release(self) -> None:
        self._released = True
        self._gate.on_reload.discard(self._reloaded)
        self._timer.cancel()

    def _reloaded(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._recheck)

    def _recheck(self) -> None:
        if self._released or self.lapsed:
            return
        self._timer.cancel()
        policy = self._gate.policy
        if policy.upholds(self._grant):
            self._upheld_by = policy
            remaining = (self._grant.end - policy.clock()) / 1e9
            self._timer = self._loop.call_later(min(remaining, _RECHECK_SECONDS), self._recheck)
            return
        self.lapsed = True
        if self._farewell is None:
            self._timer = self._loop.call_soon(self._cancel_task)
        else:
            self._saying_farewell = self._loop.create_task(self._say(self._farewell))
            self._timer = self._loop.call_later(_GRACE_SECONDS, self._cancel_task)

    async def _say(self, farewell: Message) -> None:
        # The peer may be stalled or gone, and the app may have said goodbye itself.
        with suppress(OSError, RuntimeError):
            async with asyncio.timeout(_GRACE_SECONDS):
                await self._send(farewell)

    def _cancel_task(self) -> None:
        self._cancelled_task = self._task.cancel()
