"""uvicorn's HTTP protocol, with the limits that it lacks and without its changes to requests.

The gate sees a request only once its head is complete. Until then, its size is bounded here. A
connection is in one of three states:

- It parses requests, and answers them one at a time, in order.
- It has been upgraded, and its bytes belong to a WebSocket.
- Its last reply is sent, and it discards what the client still sends. To close at once would
  reset the connection, and the client could lose that reply.
"""

import asyncio
import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.messages.asgi import USER_KEY
from hostlatch.messages.http import Reply, text_reply
from hostlatch.server import limits
from hostlatch.server.cycle import Cycle, format_head
from hostlatch.server.log import logger
from hostlatch.server.upgrade import Upgrade
from hostlatch.system.peers import user_of_socket

_MALFORMED = text_reply(400, "malformed request")
_TOO_LARGE = text_reply(
    431,
    f"request headers are limited to {limits.MAX_HEAD_BYTES // 1024} KiB "
    f"and {limits.MAX_HEADERS} fields",
)


class _RefusedError(Exception):
    """Stops the parser, from inside one of its callbacks."""


class Connection(HttpToolsProtocol):
    scope: Any
    pipeline: Any
    cycle: Cycle  # The request that was parsed last. Earlier ones may be waiting in `pipeline`.
    answering: Cycle | None = None

    _take_bytes: Callable[[bytes], None] | None = None  # In place of the parser.
    _head_bytes = 0  # Received since the last complete head or piece of body.
    _is_half_closed = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.logger = logger
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # Below that limit, uvloop may put a write off.
        self._user = self._find_user()
        # asyncio would pass one request's context variables on to the next.
        self._context = contextvars.copy_context()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.answering is not None:
            self.answering.lose_client()
        self.pipeline.clear()
        self._take_bytes = None

    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        if self._take_bytes is not None:
            return self._take_bytes(data)
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self._refuse(_MALFORMED)
        else:
            if self._head_bytes > limits.MAX_HEAD_BYTES or self._has_too_many_headers():
                self._refuse(_TOO_LARGE)

    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection if the client has only stopped sending, and still waits."""
        self._is_half_closed = True
        return self.answering is not None and self.cycle.feed_eof() and not self._has_left()

    def shutdown(self) -> None:
        if self.answering is None:
            self.transport.close()
        else:
            self.answering.shutdown()

    # The parser calls these.

    def on_headers_complete(self) -> None:
        # The count may include body bytes of the same read, so measure before refusing.
        if self._has_too_many_headers() or (
            self._head_bytes > limits.MAX_HEAD_BYTES and self._head_size() > limits.MAX_HEAD_BYTES
        ):
            self._refuse(_TOO_LARGE)
            raise _RefusedError
        if len(self.pipeline) >= limits.MAX_PIPELINED:
            self.transport.abort()
            raise _RefusedError
        self._head_bytes = 0
        scope = self.scope
        target = httptools.parse_url(self.url)
        scope["raw_path"] = raw_path = target.path or b"/"
        scope["path"] = unquote(raw_path.decode("ascii"))
        scope["query_string"] = target.query or b""
        scope["method"] = self.parser.get_method().decode()
        scope["http_version"] = self.parser.get_http_version()
        scope[USER_KEY] = self._user
        self.headers = []  # Trailers end up here, where nobody reads them.
        if not self.parser.should_upgrade():
            keep_alive = scope["http_version"] == "1.1" and self.parser.should_keep_alive()
            self._begin(Cycle, keep_alive)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete:
            self.cycle.feed(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.cycle.more_body = False
            self.cycle.message_event.set()

    # Answering.

    def _begin(self, create: Callable[..., Cycle], keep_alive: bool) -> None:
        self.cycle = cycle = create(
            scope=self.scope,
            transport=self.transport,
            flow=self.flow,
            logger=logger,
            access_logger=logger,
            access_log=False,
            default_headers=self.server_state.default_headers,
            message_event=asyncio.Event(),
            expect_100_continue=self.expect_100_continue and self.scope["http_version"] == "1.1",
            keep_alive=keep_alive,
            on_response=self.on_response_complete,
        )
        cycle.request_headers = self.scope["headers"].copy()
        if self.answering is None:
            self._answer(cycle)
        else:
            self.flow.pause_reading()
            self.pipeline.append(cycle)

    def _answer(self, cycle: Cycle) -> None:
        self.answering = cycle
        running = cycle.run_asgi(partial(self._run_app, cycle))
        cycle.task = asyncio.Task(running, loop=self.loop, context=self._context.copy())
        self.tasks.add(cycle.task)

    async def _run_app(self, cycle: Cycle, scope: Any, receive: Any, send: Any) -> None:
        try:
            await self.app(scope, receive, send)
        finally:
            cycle.release_head()
            self.tasks.discard(cycle.task)

    def on_response_complete(self) -> None:
        assert self.answering is not None
        answered, self.answering = self.answering, None
        if self.transport.is_closing():
            return
        self.flow.resume_reading()
        if answered.keep_alive:
            if self.pipeline:
                self._answer(self.pipeline.popleft())
        elif (answered.more_body or self.pipeline) and not self._is_half_closed:
            self._take_bytes = lambda _: None
            self.transport.write_eof()
        else:
            self.transport.close()

    def _refuse(self, reply: Reply) -> None:
        if not self.transport.is_closing():
            if self.answering is None:
                headers = (*reply.headers, (b"connection", b"close"))
                self.transport.write(format_head(reply.status, headers) + reply.body)
            self.transport.close()

    def _has_too_many_headers(self) -> bool:
        return len(self.headers or ()) > limits.MAX_HEADERS

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    # Upgrades.

    def create_websocket(self, **cycle: Any) -> Upgrade:
        from hostlatch.server.websocket import WebSocket  # Slow to import, and often not needed.

        return WebSocket(self.config.ws_max_size, **cycle)

    def _upgrade(self, rest: bytes) -> None:
        method, headers = self.scope["method"], self.scope["headers"]
        if method == "CONNECT" or self.answering is not None:
            self._refuse(_MALFORMED)
        elif method == "GET" and dict(headers).get(b"upgrade", b"").lower() == b"websocket":
            self._begin_websocket(rest)
        else:
            self._decline_upgrade(rest)

    def _begin_websocket(self, rest: bytes) -> None:
        scope = self.scope
        offered = b",".join(v for name, v in scope["headers"] if name == b"sec-websocket-protocol")
        scope["subprotocols"] = offered.decode("latin-1").replace(",", " ").split()
        scope.update(type="websocket", scheme="ws", extensions={"websocket.http.response": {}})
        try:
            self._begin(self.create_websocket, keep_alive=False)
        except ValueError:
            return self._refuse(_MALFORMED)
        self._take_bytes = self.cycle.feed
        if rest:
            self.cycle.feed(rest)

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser has skipped the body, so parse the request again without its offer."""
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [b"%s: %s" % field for field in self.scope["headers"] if field[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.
        self.data_received(b"\r\n".join([*lines, b"", rest]))

    # The other end.

    def _has_left(self) -> bool:
        """A socket that was closed has no user any more. Only Linux can tell."""
        return self._find_user() != self._user

    def _find_user(self) -> object:
        return user_of_socket(self.transport.get_extra_info("socket"))
