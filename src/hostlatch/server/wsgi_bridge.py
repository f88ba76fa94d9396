"""Runs a WSGI app under the ASGI launcher, in a thread.

uvicorn's and a2wsgi's would run an endless response for ever, take half an upload for a whole
one, send a status that the app goes on to replace, and change threads for every message.
"""

import asyncio
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication, WSGIEnvironment

from hostlatch import threads
from hostlatch.messages.asgi import USER_KEY, App, Message, Receive, Scope, Send
from hostlatch.server.log import logger
from hostlatch.server.wsgi_input import Inbox

_NO_WEBSOCKETS = (
    "hostlatch: refused a WebSocket, because WSGI has no way to carry one. Serve an ASGI app, "
    "or run the app's own server with hostlatch.wsgi.protect."
)
_UNPREFIXED = ("CONTENT_LENGTH", "CONTENT_TYPE")


def as_asgi(app: WSGIApplication) -> App:
    has_explained = False

    async def bridged(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal has_explained
        if scope["type"] == "websocket":
            if not has_explained:
                has_explained = True
                logger.warning(_NO_WEBSOCKETS)
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and (first := await receive())["type"] == "http.request":
            inbox = Inbox(first, receive)
            await _Call(inbox).run(app, _environ(scope, inbox.body), send)

    return bridged


def _environ(scope: Scope, body: io.BufferedIOBase) -> WSGIEnvironment:
    """PEP 3333 passes bytes on as Latin-1, whether or not they are text."""
    server_name, server_port = scope["server"]
    client_address, client_port = scope["client"] or ("", "")  # Unknown after a reset.
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "REMOTE_ADDR": client_address,
        "REMOTE_PORT": str(client_port),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.input": body,
        "wsgi.input_terminated": True,  # Or Werkzeug ignores a chunked upload.
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
        USER_KEY: scope[USER_KEY],
    }
    for name, raw_value in scope["headers"]:
        key = name.decode().upper().replace("-", "_")
        if key not in _UNPREFIXED:
            key = f"HTTP_{key}"
        value = raw_value.decode("latin-1")
        if key in environ:
            value = environ[key] + ("; " if key == "HTTP_COOKIE" else ",") + value
        environ[key] = value
    return environ


class _Call:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._loop = asyncio.get_running_loop()
        # Messages to send; then None or an exception, when the app is done.
        self._outbox: asyncio.Queue[list[Message] | BaseException | None] = asyncio.Queue()
        self._sent: SimpleQueue[None] = SimpleQueue()
        self._head: Message | None = None
        self._head_sent = self._finished = False
        self._bytes_left: int | None = None

    async def run(self, app: WSGIApplication, environ: WSGIEnvironment, send: Send) -> None:
        threads.start(self._call, app, environ)
        try:
            while isinstance(item := await self._outbox.get(), list):
                if item[-1]["more_body"]:
                    self._inbox.listen()
                for message in item:
                    await send(message)
                self._sent.put(None)
        finally:
            client_left = self._inbox.closed
            self._inbox.close()
            self._sent.put(None)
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
        self._post(messages)
        self._sent.get()  # A slow client slows the app, and the app may exit next.

    def _post(self, item: list[Message] | BaseException | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, item)
