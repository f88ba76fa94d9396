"""Runs a WSGI app under the ASGI launcher."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from a2wsgi import WSGIMiddleware

from hostlatch import threads
from hostlatch.asgi.types import App, Message, Receive, Scope, Send

_EXCHANGE = "hostlatch.exchange"


def as_asgi(app: WSGIApplication) -> App:
    """a2wsgi, taught to stop the app when the client leaves or the login ends.

    Left alone, it would run an endless response for ever and take half an upload for a whole one.
    """

    def stoppable(environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        exchange: _Exchange = environ["asgi.scope"][_EXCHANGE]
        environ["wsgi.errors"] = sys.stderr
        environ["wsgi.input_terminated"] = True  # Or Werkzeug ignores a chunked upload.
        body = app(environ, start_response)
        try:
            for chunk in body:
                if exchange.over:
                    break
                yield chunk
        finally:
            if hasattr(body, "close"):
                body.close()

    middleware: Any = WSGIMiddleware(cast(Any, stoppable))
    middleware.executor = threads.executor

    async def bridged(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await _Exchange(receive, send).run(middleware, scope)
        else:
            await middleware(scope, receive, send)

    return bridged


class _Exchange:
    def __init__(self, receive: Receive, send: Send) -> None:
        self.over = False
        self._receive = receive
        self._send = send
        self._inbox: asyncio.Queue[Message] = asyncio.Queue(1)

    async def run(self, app: App, scope: Scope) -> None:
        listening = asyncio.create_task(self._listen())
        running = asyncio.ensure_future(
            app({**scope, _EXCHANGE: self}, self._read_body, self._forward)
        )
        try:
            # Shielded, so that the app's thread is drained and freed if this task is cancelled.
            await asyncio.shield(running)
        finally:
            self.over = True
            listening.cancel()
            with suppress(asyncio.QueueFull):
                self._inbox.put_nowait({"type": "http.disconnect"})

    async def _listen(self) -> None:
        while not self.over:
            message = await self._receive()
            self.over |= message["type"] == "http.disconnect"
            await self._inbox.put(message)

    async def _read_body(self) -> Message:
        if not self.over or not self._inbox.empty():
            message = await self._inbox.get()
            if message["type"] == "http.request":
                return message
        raise ConnectionAbortedError("the client left before its request ended")

    async def _forward(self, message: Message) -> None:
        if not self.over:
            try:
                await self._send(message)
            except OSError:
                self.over = True
