"""The ASGI app that streams requests to the tool and its replies back.

It never watches for the client to leave: the server cancels it then.
"""

import asyncio
import logging
from contextlib import suppress
from urllib.parse import urlsplit

from hostlatch.activation import Gate
from hostlatch.asgi.tenancy import LoginEndedError
from hostlatch.messages.asgi import Message, Receive, Scope, Send, send_reply
from hostlatch.messages.http import text_reply
from hostlatch.server.cycle import as_chunks
from hostlatch.server.upgrade import INTERNAL_ERROR, SocketClosedError
from hostlatch.wrap.proxy.naming import Naming
from hostlatch.wrap.proxy.pool import Pool, ToolConnection
from hostlatch.wrap.proxy.replies import BadReplyError, ReplyParser
from hostlatch.wrap.proxy.rewriting import OwnAddress, reply_headers, request_head
from hostlatch.wrap.proxy.tool import Tool

logger = logging.getLogger("hostlatch")

_NO_ANSWER = text_reply(502, "The tool did not answer. It may have crashed: see its terminal.")
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class Proxy:
    def __init__(self, tool: Tool, gate: Gate, *, keep_host: bool) -> None:
        self._tool = tool
        self._gate = gate
        self._keep_host = keep_host
        self._route: _Route | None = None

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        route = self._route
        if route is None or route.authority != self._tool.authority:
            self._close_route()
            route = self._route = _Route(self._tool, self._gate, keep_host=self._keep_host)
        if not route.choosing.done():
            await asyncio.wait([route.choosing])
        await _Relay(route, scope, receive, send).run()

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._close_route()
        await send({"type": "lifespan.shutdown.complete"})

    def _close_route(self) -> None:
        if self._route is not None:
            self._route.choosing.cancel()
            self._route.pool.close()


class _Route:
    """All that holds for as long as the tool stays at one address."""

    def __init__(self, tool: Tool, gate: Gate, *, keep_host: bool) -> None:
        self.authority = tool.authority
        self.gate = gate
        self.pool = Pool(tool)
        self.own = OwnAddress(tool.authority, tool.port)
        self.naming = Naming(self.own, keep_host=keep_host)
        first_page = urlsplit(gate.landing_path).path.encode()  # Its query may be for one use only.
        self.choosing = asyncio.create_task(self.naming.choose(self.pool, first_page))


class _Relay:
    """One request, or one WebSocket."""

    def __init__(self, route: _Route, scope: Scope, receive: Receive, send: Send) -> None:
        self._route = route
        self._scope = scope
        self._receive = receive
        self._send = send
        self._fields: dict[bytes, bytes] = dict(scope["headers"])
        self._is_websocket = scope["type"] == "websocket"
        self._reply = ReplyParser(scope["method"])
        self._connection: ToolConnection | None = None
        self._uploading: asyncio.Task[None] | None = None
        self._is_uploaded = True
        self._has_replied = False

    async def run(self) -> None:
        try:
            await self._relay()
        except (LoginEndedError, SocketClosedError):
            raise
        except OSError as error:
            await self._fail(error)
        finally:
            if self._uploading is not None:
                self._uploading.cancel()
            if self._connection is not None:
                self._connection.close()

    async def _relay(self) -> None:
        fields, route = self._fields, self._route
        first = None
        if self._is_websocket:
            await self._receive()
        elif b"content-length" in fields or b"transfer-encoding" in fields:
            first = await self._receive()
            if first["type"] != "http.request":
                return
        seen_as = fields[b"host"] if route.naming.keep_host else route.own.authority
        head = request_head(self._scope, fields, seen_as, route.gate)

        kept = route.pool.take()
        connection = self._connection = kept or await route.pool.connect()
        try:
            piece = await self._ask(connection, head, first)
        except OSError:
            # The tool may have closed a kept connection just then. Or it may have acted on the
            # request, so only one that changes nothing is sent again.
            is_safe = first is None and self._scope["method"] in _SAFE_METHODS
            if kept is None or kept.has_received or not is_safe:
                raise
            kept.close()
            connection = self._connection = await route.pool.connect()
            piece = await self._ask(connection, head, None)

        if self._reply.status != 101:
            await self._return_reply(connection, piece)
        elif self._is_websocket:
            await self._return_frames(connection, piece)
        else:
            raise BadReplyError("it switched protocols unasked")

    async def _ask(self, connection: ToolConnection, head: bytes, first: Message | None) -> bytes:
        """Return the start of the reply's body, once its head has come."""
        if first is None:
            connection.write(head)
        else:
            connection.begin_upload()
            connection.write(head, *self._framed(first))
            if not self._is_uploaded:
                self._uploading = asyncio.create_task(self._upload(connection))
        while True:
            piece = self._reply.feed(await connection.read())
            if self._reply.status:
                return piece

    async def _upload(self, connection: ToolConnection) -> None:
        while not self._is_uploaded:
            await connection.drain()
            message = await self._receive()
            if message["type"] != "http.request":
                return  # Without a last chunk, so the tool cannot take half an upload for a whole.
            connection.write(*self._framed(message))

    def _framed(self, message: Message) -> tuple[bytes, ...]:
        self._is_uploaded = not message["more_body"]
        if b"transfer-encoding" in self._fields:
            return as_chunks(message["body"], more=message["more_body"])
        return (message["body"],)

    async def _return_reply(self, connection: ToolConnection, piece: bytes) -> None:
        reply, route = self._reply, self._route
        prefix = "websocket." if self._is_websocket else ""
        headers = reply_headers(reply.headers, route.own, self._fields[b"host"])
        self._has_replied = True
        await self._send(
            {"type": prefix + "http.response.start", "status": reply.status, "headers": headers}
        )
        kind = prefix + "http.response.body"
        while not (piece or reply.is_complete):
            piece = reply.feed(await connection.read())
        route.naming.look_at(self._scope["path"], headers, piece)
        while not reply.is_complete:
            await self._send({"type": kind, "body": piece, "more_body": True})
            piece = reply.feed(await connection.read())
        if reply.is_reusable and self._is_uploaded and not self._is_websocket:
            self._connection = None
            route.pool.keep(connection)
        await self._send({"type": kind, "body": piece})

    async def _return_frames(self, connection: ToolConnection, piece: bytes) -> None:
        headers = reply_headers(self._reply.headers, self._route.own, self._fields[b"host"])
        self._has_replied = True
        await self._send({"type": "websocket.accept", "headers": headers})
        self._uploading = asyncio.create_task(self._upload_frames(connection))
        with suppress(ConnectionResetError, BadReplyError):
            while piece := piece or await connection.read():
                await self._send({"type": "websocket.send", "bytes": piece})
                piece = b""
        # The tunnel sends this only if the tool has sent no close frame of its own.
        await self._send({"type": "websocket.close", "code": INTERNAL_ERROR})

    async def _upload_frames(self, connection: ToolConnection) -> None:
        while (message := await self._receive())["type"] == "websocket.receive":
            connection.write(message["bytes"])
            await connection.drain()
        connection.write_eof()

    async def _fail(self, error: OSError) -> None:
        path = self._scope["path"]
        if not self._has_replied:
            logger.warning("hostlatch: the tool did not answer a request for %r: %s.", path, error)
            await send_reply(self._scope, self._send, _NO_ANSWER)
        else:
            # Returning cuts the client off, so that it cannot take the part for the whole.
            logger.warning("hostlatch: the tool broke off its reply to %r: %s.", path, error)
