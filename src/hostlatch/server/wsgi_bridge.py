"""Runs a WSGI app under the ASGI launcher, in a thread.

a2wsgi's own middleware would run an endless response for ever, take half an upload for a whole
one, send a status that the app goes on to replace, and change threads for every message.
"""

import asyncio
import contextvars
import io
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication, WSGIEnvironment

from a2wsgi.wsgi import build_environ

from hostlatch import threads
from hostlatch.messages.asgi import USER_KEY, App, Message, Receive, Scope, Send
from hostlatch.server.wsgi_input import Inbox


def as_asgi(app: WSGIApplication) -> App:
    async def bridged(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and (first := await receive())["type"] == "http.request":
            inbox = Inbox(first, receive)
            await _Call(inbox).run(app, _environ(scope, inbox.body), send)

    return bridged


def _environ(scope: Scope, body: io.BufferedIOBase) -> WSGIEnvironment:
    environ = cast(WSGIEnvironment, build_environ(cast(Any, scope), cast(Any, body)))
    # PEP 3333 passes bytes on as Latin-1, whether or not they are text.
    environ["PATH_INFO"] = unquote_to_bytes(scope["raw_path"]).decode("latin-1")
    environ["wsgi.errors"] = sys.stderr
    environ["wsgi.input_terminated"] = True  # Or Werkzeug ignores a chunked upload.
    environ[USER_KEY] = scope[USER_KEY]
    return environ


class _Call:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._loop = asyncio.get_running_loop()
        # Messages to send; then None or an exception, when the app is done.
        self._outbox: asyncio.Queue[list[Message] | BaseException | None] = asyncio.Queue()
        self._sending = threading.Lock()
        self._head: Message | None = None
        self._head_sent = self._finished = False
        self._bytes_left: int | None = None

    async def run(self, app: WSGIApplication, environ: WSGIEnvironment, send: Send) -> None:
        threads.executor.submit(contextvars.copy_context().run, self._call, app, environ)
        try:
            while isinstance(item := await self._outbox.get(), list):
                if item[-1]["more_body"]:
                    self._inbox.listen()
                for message in item:
                    await send(message)
                self._sending.release()
        finally:
            client_left = self._inbox.closed
            self._inbox.close()
            if self._sending.locked():
                self._sending.release()
        if item is not None and not (client_left and isinstance(item, ConnectionError)):
            raise item

    # The rest runs in the app's thread.

    def _call(self, app: WSGIApplication, environ: WSGIEnvironment) -> None:
        try:
            body = app(environ, self._start_response)
            try:
                for chunk in body:
                    self._write(chunk)
                    if self._finished:
                        break
                self._write(b"", last=True)
            finally:
                if hasattr(body, "close"):
                    body.close()
        except BaseException as error:
            self._post(error)
        else:
            self._post(None)

    def _start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], None]:
        if exc_info and self._head_sent:
            raise exc_info[1]
        fields = [
            (name.lower().encode("latin-1"), value.strip().encode("latin-1"))
            for name, value in headers
        ]
        length = dict(fields).get(b"content-length")
        self._bytes_left = None if length is None else int(length)
        self._head = {"type": "http.response.start", "status": int(status[:3]), "headers": fields}
        return self._write

    def _write(self, chunk: bytes, *, last: bool = False) -> None:
        if self._finished:
            return
        if self._head is None:
            if chunk or last:
                raise RuntimeError("the WSGI app did not call start_response")
            return
        if self._inbox.closed:
            raise ConnectionAbortedError("the client has left, or its login has ended")
        if not (chunk or last):  # Until there is a body, the app may still replace the head.
            return
        if self._bytes_left is not None:
            chunk = chunk[: self._bytes_left]
            self._bytes_left -= len(chunk)
        self._finished = last or self._bytes_left == 0
        piece: Message = {
            "type": "http.response.body",
            "body": chunk,
            "more_body": not self._finished,
        }
        messages = [piece] if self._head_sent else [self._head, piece]
        self._head_sent = True
        self._sending.acquire()  # Waits for the piece before, so a slow client slows the app.
        self._post(messages)

    def _post(self, item: list[Message] | BaseException | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, item)
