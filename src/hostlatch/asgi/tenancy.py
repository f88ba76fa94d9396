"""One admitted request, from the gate to the end of its response.

It adds the gate's headers to the response, and cuts the request off if its login ends. Then the
client gets the farewell that suits the stage it is at, the app finds the client gone, and after a
moment in which to clean up, the app's task is cancelled.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Literal

from hostlatch.activation import Gate
from hostlatch.activation.leases import CLOSE_CODE, CLOSE_REASON, GRACE_SECONDS
from hostlatch.gate.grant import Grant
from hostlatch.gate.replies import UNAUTHORIZED
from hostlatch.messages.asgi import Message, Receive, Scope, Send, send_reply
from hostlatch.messages.http import Header, is_event_stream

# A server takes one piece whole, however slow the client, and it cannot be called back.
MAX_PIECE_BYTES = 1024 * 1024

_CLOSING = {"code": CLOSE_CODE, "reason": CLOSE_REASON}

_Stage = Literal["unanswered", "responding", "socket open", "finished"]


class LoginEndedError(ConnectionAbortedError):
    """Raised by `send` once the login has ended. ASGI asks for an OSError on a closed stream."""


class Tenancy:
    def __init__(
        self, gate: Gate, grant: Grant, scope: Scope, receive: Receive, send: Send
    ) -> None:
        self.grant = grant
        self._gate = gate
        self._scope = scope
        self._receive = receive
        self._send = send
        self._stage: _Stage = "unanswered"
        self._headers: Sequence[Header] = ()
        self._cancelled_task = False
        # Exists from the moment that the request is cut off.
        self.farewell: asyncio.Task[None] | None = None
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        gate.leases.hold(self)

    async def receive(self) -> Message:
        if self.farewell is None:
            message = await self._receive()
            if self._login_holds():
                return message
        if self._scope["type"] == "websocket":
            return {"type": "websocket.disconnect", **_CLOSING}
        return {"type": "http.disconnect"}

    def send(self, message: Message) -> Awaitable[None]:
        if self.farewell is not None:
            raise LoginEndedError
        kind = message["type"]
        if kind == "http.response.start":
            self._stage = "responding"
            self._headers = headers = list(message.get("headers", ()))
            headers += self.grant.added_headers(headers)
            message = {**message, "headers": headers}
        elif kind == "http.response.body":
            if message.get("more_body") or len(message.get("body", b"")) > MAX_PIECE_BYTES:
                return self._send_in_pieces(message)
            self._stage = "finished"  # What the app does after its response is its own affair.
        elif kind == "websocket.send":
            self._require_login()
        elif kind == "websocket.accept":
            self._stage = "socket open"
        return self._send(message)

    def end(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._task.get_loop().call_soon_threadsafe(self._cut_off)

    def close(self) -> None:
        self._stage = "finished"
        self._gate.leases.release(self)

    def explains(self, error: BaseException) -> bool:
        """Whether `error` is only the app's reaction to being cut off."""
        if isinstance(error, asyncio.CancelledError):
            return self._cancelled_task and self._task.uncancel() == 0
        return self.farewell is not None and isinstance(error, Exception)

    async def _send_in_pieces(self, message: Message) -> None:
        body = message.get("body", b"")
        starts = range(0, len(body) or 1, MAX_PIECE_BYTES)
        for start in starts:
            self._require_login()
            more = start != starts[-1] or message.get("more_body", False)
            piece = body[start : start + MAX_PIECE_BYTES]
            await self._send({**message, "body": piece, "more_body": more})
        if not more:
            self._stage = "finished"

    def _require_login(self) -> None:
        # Asked directly, since a stream that never waits gives `end` no turn in the loop.
        if not self._login_holds():
            raise LoginEndedError

    def _login_holds(self) -> bool:
        if self.farewell is None and self._gate.upholds(self.grant):
            return True
        self._cut_off()
        return False

    def _cut_off(self) -> None:
        if self.farewell is None and self._stage != "finished":
            loop = self._task.get_loop()
            self.farewell = loop.create_task(self._say_farewell(self._stage))
            loop.call_later(GRACE_SECONDS, self._cancel_task)

    async def _say_farewell(self, stage: _Stage) -> None:
        # The client may be stalled or gone, and the app may have said goodbye itself.
        with suppress(OSError, RuntimeError):
            async with asyncio.timeout(GRACE_SECONDS):
                if stage == "unanswered":
                    await send_reply(self._scope, self._send, UNAUTHORIZED)
                elif stage == "socket open":
                    await self._send({"type": "websocket.close", **_CLOSING})
                # Any other response is left broken, so that half a download never looks whole.
                elif is_event_stream(self._headers):
                    await self._send({"type": "http.response.body"})

    def _cancel_task(self) -> None:
        if self._stage != "finished":
            self._cancelled_task = self._task.cancel()
