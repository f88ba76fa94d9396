"""Streams requests to the tool and its responses back, a piece at a time."""

import asyncio
import logging
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from hostlatch.asgi.tenancy import LoginEndedError
from hostlatch.messages.asgi import Receive, Scope, Send, send_reply
from hostlatch.messages.http import text_reply
from hostlatch.wrap.proxy.translation import Translation
from hostlatch.wrap.proxy.upstream import Upstream
from hostlatch.wrap.proxy.websocket import relay_socket

logger = logging.getLogger("hostlatch")

_NO_ANSWER = text_reply(502, "The tool did not answer. It may have crashed: see its terminal.")
_NO_BODY = (204, 304)
_UNWATCHED_SECONDS = 0.1


class Proxy:
    def __init__(self, upstream: Upstream, translation: Translation) -> None:
        self._upstream = upstream
        self._translation = translation
        self._origin = f"http://{upstream.authority}"

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return
        try:
            if scope["type"] == "websocket":
                await relay_socket(self._upstream, self._translation, scope, receive, send)
            else:
                await self._relay_until_client_leaves(scope, receive, send)
        except LoginEndedError:
            raise
        except (aiohttp.ClientError, OSError):
            logger.warning("hostlatch: the tool did not answer a request for %r.", scope["path"])
            await send_reply(scope, send, _NO_ANSWER)

    async def _relay_until_client_leaves(self, scope: Scope, receive: Receive, send: Send) -> None:
        first = await receive()
        if first["type"] != "http.request":
            return
        upload = _Upload(first["body"], receive) if first.get("more_body") else None
        try:
            async with asyncio.timeout(None) as lifetime:
                watching = _Watch(lifetime, upload, receive)
                try:
                    await self._relay(scope, upload or first["body"] or None, send)
                finally:
                    watching.cancel()
        except TimeoutError:
            if not lifetime.expired():
                raise

    async def _relay(self, scope: Scope, body: "_Upload | bytes | None", send: Send) -> None:
        host = dict(scope["headers"])[b"host"]
        async with self._upstream.client.request(
            scope["method"],
            URL(self._origin + self._translation.target(scope), encoded=True),
            headers=self._translation.request_headers(scope["headers"], host),
            data=body,
            allow_redirects=False,
        ) as response:
            headers = self._translation.response_headers(response.raw_headers, host)
            if response.status in _NO_BODY:  # Our server would wait for that many bytes.
                headers = [header for header in headers if header[0] != b"content-length"]
            await send(
                {"type": "http.response.start", "status": response.status, "headers": headers}
            )
            more = True
            while more:
                try:
                    chunk = await response.content.readany()
                except aiohttp.ClientError:
                    # Returning cuts the client off, so that it cannot take the part for the whole.
                    logger.warning("hostlatch: the tool broke off its reply to %r.", scope["path"])
                    return
                more = not response.content.at_eof()
                await send({"type": "http.response.body", "body": chunk, "more_body": more})


class _Upload:
    """A request body that is still arriving."""

    def __init__(self, first: bytes, receive: Receive) -> None:
        self.ended = asyncio.Event()
        self._first: bytes | None = first
        self._receive = receive

    async def __aiter__(self) -> AsyncIterator[bytes]:
        first, self._first = self._first, None
        if first is None:  # aiohttp retries some requests, and this one would lack its start.
            raise ConnectionAbortedError
        yield first
        while not self.ended.is_set():
            message = await self._receive()
            if not message.get("more_body"):
                self.ended.set()
            if message["type"] != "http.request":
                await asyncio.Event().wait()  # To end here would mark half an upload as whole.
            yield message["body"]


class _Watch:
    """Ends `lifetime` when the client leaves. A request that is soon over is spared the task."""

    def __init__(self, lifetime: asyncio.Timeout, upload: _Upload | None, receive: Receive) -> None:
        self._pending: asyncio.Handle | asyncio.Task[None] = asyncio.get_running_loop().call_later(
            _UNWATCHED_SECONDS, self._start, lifetime, upload, receive
        )

    def cancel(self) -> None:
        self._pending.cancel()

    def _start(self, lifetime: asyncio.Timeout, upload: _Upload | None, receive: Receive) -> None:
        async def expire_on_leaving() -> None:
            if upload is not None:
                await upload.ended.wait()
            await receive()
            lifetime.reschedule(0)

        self._pending = asyncio.create_task(expire_on_leaving())
