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
from typing import Any
from urllib.parse import unquote

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.messages.http import Reply, User, text_reply
from hostlatch.server import limits
from hostlatch.server.app_cycle import AppCycle
from hostlatch.server.cycle import Cycle
from hostlatch.server.heads import RequestHead, format_head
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
    pipeline: Any  # The requests that wait for their turn.
    cycle: Any  # The request that was parsed last.
    answering: Cycle | None = None

    _take_bytes: Callable[[bytes], None] | None = None  # In place of the parser.
    _head_bytes = 0  # Received since the last complete head or piece of body.
    _is_half_closed = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.logger = logger
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # Below that limit, uvloop may put a write off.
        self.headers = []
        self._user = self._find_user()
        # asyncio would pass one request's context variables on to the next.
        self._context = contextvars.copy_context()

    def connection_lost(self, exc: Exception | None) -> None:
        unanswered = self.answering
        self.cycle = self.answering = self._take_bytes = None
        self.pipeline.clear()
        super().connection_lost(exc)
        if unanswered is not None:
            unanswered.release()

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
            if self._head_bytes > limits.MAX_HEAD_BYTES or len(self.headers) > limits.MAX_HEADERS:
                self._refuse(_TOO_LARGE)
        if self.pipeline:
            self.answer_next()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self.answering is not None:
            self.answering.client_caught_up()
        elif self.pipeline:  # A transport may not be closed from within this call.
            self.loop.call_soon(self.answer_next)

    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection if the client has only stopped sending, and still waits."""
        self._is_half_closed = True
        return self.owes_reply() and self.cycle.feed_eof() and not self._has_left()

    def shutdown(self) -> None:
        if self.answering is None:
            self.transport.close()
        else:
            self.answering.shutdown()

    # The parser calls these.

    def on_message_begin(self) -> None:
        self.url = b""
        self.headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        # The count may include body bytes of the same read, so measure before refusing.
        if len(self.headers) > limits.MAX_HEADERS or (
            self._head_bytes > limits.MAX_HEAD_BYTES and self._head_size() > limits.MAX_HEAD_BYTES
        ):
            self._refuse(_TOO_LARGE)
            raise _RefusedError
        if len(self.pipeline) >= limits.MAX_PIPELINED:
            self.transport.abort()
            raise _RefusedError
        self._head_bytes = 0
        parser, target = self.parser, httptools.parse_url(self.url)
        raw_path = target.path or b"/"
        self._head = head = RequestHead(
            parser.get_method().decode(),
            unquote(raw_path.decode("ascii")),
            raw_path,
            target.query or b"",
            parser.get_http_version(),
            self.headers,
            self._user,
        )
        self.headers = []  # Trailers end up here, where nobody reads them.
        if not parser.should_upgrade():
            self.cycle = self.create_cycle(
                head, head.version == "1.1" and parser.should_keep_alive()
            )
            self.pipeline.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete:
            self.cycle.feed(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.cycle.end_body()

    # Answering.

    def owes_reply(self) -> bool:
        return self.answering is not None or bool(self.pipeline)

    def create_cycle(self, head: RequestHead, keep_alive: bool) -> Cycle:
        return AppCycle(self, head, keep_alive, self._context)

    def answer_next(self) -> None:
        """A client that does not read its replies gets no more, so they cannot pile up here."""
        if self.pipeline and self.answering is None and not self.flow.write_paused:
            if self.transport.is_closing():
                return
            self.flow.resume_reading()
            cycle = self.answering = self.pipeline.popleft()
            try:
                cycle.begin()
            except Exception as error:
                cycle.give_up(error)
        if self.pipeline:
            self.flow.pause_reading()

    def on_response_complete(self) -> None:
        answered, self.answering = self.answering, None
        if answered is None or self.transport.is_closing():
            return
        self.flow.resume_reading()
        if answered.keep_alive:
            if self.pipeline:
                self.answer_next()
        elif (answered.more_body or self.pipeline) and not self._is_half_closed:
            self.pipeline.clear()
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

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    # Upgrades.

    def create_websocket(self, head: RequestHead) -> Upgrade:
        from hostlatch.server.websocket import WebSocket  # Slow to import, and often not needed.

        return WebSocket(self, head, self._context)

    def _upgrade(self, rest: bytes) -> None:
        method, headers = self._head.method, self._head.headers
        if method == "CONNECT" or self.owes_reply():
            self._refuse(_MALFORMED)
        elif method == "GET" and dict(headers).get(b"upgrade", b"").lower() == b"websocket":
            self._begin_websocket(rest)
        else:
            self._decline_upgrade(rest)

    def _begin_websocket(self, rest: bytes) -> None:
        try:
            self.cycle = self.create_websocket(self._head)
        except ValueError:
            return self._refuse(_MALFORMED)
        self.pipeline.append(self.cycle)
        self._take_bytes = self.cycle.feed
        if rest:
            self.cycle.feed(rest)

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser has skipped the body, so parse the request again without its offer."""
        method, version = self._head.method.encode(), self._head.version.encode()
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [b"%s: %s" % field for field in self._head.headers if field[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.
        self.data_received(b"\r\n".join([*lines, b"", rest]))

    # The other end.

    def _has_left(self) -> bool:
        """A socket that was closed has no user any more. Only Linux can tell."""
        return self._find_user() != self._user

    def _find_user(self) -> User:
        return user_of_socket(self.transport.get_extra_info("socket"))
