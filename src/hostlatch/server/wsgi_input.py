"""What a WSGI app's thread hears from the client: the request body, and that it has left."""

import asyncio
import io
from contextlib import suppress
from typing import Any

from hostlatch.messages.asgi import Message, Receive


class Inbox:
    """Create it in the loop, with the request's first message."""

    def __init__(self, first: Message, receive: Receive) -> None:
        self.closed = False
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._messages: asyncio.Queue[Message] = asyncio.Queue(1)
        self._listening: asyncio.Task[None] | None = None
        self.body: io.BufferedIOBase = io.BytesIO(first["body"])
        if first.get("more_body"):
            self.body = io.BufferedReader(_Upload(first["body"], self))
            self.listen()

    def listen(self) -> None:
        """A small request with a one-piece reply never needs this task."""
        if self._listening is None:
            self._listening = asyncio.create_task(self._listen())

    def close(self) -> None:
        self.closed = True
        if self._listening is not None:
            self._listening.cancel()
            with suppress(asyncio.QueueFull):
                self._messages.put_nowait({"type": "http.disconnect"})

    def wait_for_body(self) -> Message:
        """Call this from the app's thread."""
        return asyncio.run_coroutine_threadsafe(self._next_piece(), self._loop).result()

    async def _listen(self) -> None:
        while not self.closed:
            message = await self._receive()
            self.closed = message["type"] == "http.disconnect"
            await self._messages.put(message)

    async def _next_piece(self) -> Message:
        if not (self.closed and self._messages.empty()):
            message = await self._messages.get()
            if message["type"] == "http.request":
                return message
        raise ConnectionAbortedError("the client left before its request ended")


class _Upload(io.RawIOBase):
    def __init__(self, first: bytes, inbox: Inbox) -> None:
        self._piece = io.BytesIO(first)
        self._more = True
        self._inbox = inbox

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._piece.readinto(buffer)) and self._more:
            message = self._inbox.wait_for_body()
            self._piece, self._more = io.BytesIO(message["body"]), message["more_body"]
        return count
