"""Streams one admitted request to the tool, and its reply back.

It is driven by callbacks, so a request on a kept connection needs no task. When one side's buffer
is full, we stop reading from the other.
"""

import asyncio
import logging

from hostlatch.gate.request import Headers
from hostlatch.messages.http import is_event_stream, text_reply
from hostlatch.server.cycle import as_chunks
from hostlatch.wrap.proxy.gated import GatedCycle
from hostlatch.wrap.proxy.pool import ToolConnection
from hostlatch.wrap.proxy.replies import BadReplyError, ReplyParser, ToolHead
from hostlatch.wrap.proxy.rewriting import request_head, returned_head

logger = logging.getLogger("hostlatch")

_NO_ANSWER = text_reply(502, "The tool did not answer. It may have crashed: see its terminal.")
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_CHUNKED = b"transfer-encoding"
_MAX_UNSENT_BYTES = 256 * 1024


class Relay(GatedCycle):
    is_websocket = False
    _tool: ToolConnection | None = None
    _connecting: asyncio.Task[None] | None = None
    _has_upload = _may_repeat = _has_seen_page = False

    def admitted(self, fields: Headers) -> None:
        self._fields = fields
        self._reply = ReplyParser(self.head.method)
        self._route = route = self._proxy.route()
        if kept := route.pool.take(self):
            self._ask(kept)
            # The tool may close a kept connection just now. Or it may act on the request and
            # then close it, so only a request that changes nothing is ever sent again.
            self._may_repeat = not self._has_upload and self.head.method in _SAFE_METHODS
        else:
            self._connect()

    def say_farewell(self) -> None:
        if self.is_chunked and self._reply.head and is_event_stream(self._reply.head.headers):
            self.send_body(b"", False)
        else:
            super().say_farewell()

    def release(self) -> None:
        super().release()
        if self._connecting is not None:
            self._connecting.cancel()
            self._connecting = None
        if self._tool is not None:
            # Without a last chunk, so the tool cannot take half an upload for a whole.
            self._tool.close()
            self._tool = None

    # From the client.

    def feed(self, data: bytes) -> None:
        if self._tool is None:
            super().feed(data)
        elif self.login_holds():
            self._tool.write(*self._framed(data))

    def end_body(self) -> None:
        self.more_body = False
        if self._tool is not None and self.login_holds():
            self._tool.write(*self._framed(b""))

    def client_caught_up(self) -> None:
        if self._tool is not None:
            self._tool.flow.resume_reading()

    # From the tool.

    def tool_connected(self, tool: ToolConnection) -> None:
        self._connecting = None
        if not self.login_holds():
            return tool.close()
        try:
            self._ask(tool)
        except Exception as error:
            self._fail(error)

    def tool_sent(self, data: bytes) -> None:
        self._may_repeat = False
        try:
            piece = self._reply.feed(data)
            if head := self._reply.head:
                self._pass_on(head, piece)
        except Exception as error:
            self._fail(error)
        if self._tool is not None and self.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self._tool.flow.pause_reading()

    def tool_ended(self, was_reset: bool) -> None:
        self._tool = None
        if self._may_repeat:
            self._may_repeat = False
            self._connect()
        elif was_reset:
            self._fail(ConnectionResetError("the connection was reset"))
        else:
            self.tool_sent(b"")

    # The request.

    def _connect(self) -> None:
        self._connecting = asyncio.create_task(self._wait_for_connection())

    async def _wait_for_connection(self) -> None:
        if not self._route.choosing.done():
            await asyncio.wait([self._route.choosing])
        try:
            await self._route.pool.connect(self)
        except Exception as error:
            self._connecting = None
            self._fail(error)

    def _ask(self, tool: ToolConnection) -> None:
        self._tool = tool
        route = self._route
        seen_as = self._fields[b"host"] if route.naming.keep_host else route.own.authority
        head = request_head(self.head, self._fields, seen_as, self.is_websocket, self._proxy.gate)
        if self.is_websocket or not (self.more_body or self.body or _CHUNKED in self._fields):
            return tool.write(head)
        self._has_upload = True
        self.ask_for_body()  # It resumes reading, so it comes before a write that may pause it.
        tool.expect_early_reply()
        tool.write(head, *self._framed(self.take_body()))

    def _framed(self, piece: bytes) -> tuple[bytes, ...]:
        if _CHUNKED in self._fields:
            return as_chunks(piece, more=self.more_body)
        return (piece,)

    # The reply.

    def _pass_on(self, head: ToolHead, piece: bytes) -> None:
        reply, route = self._reply, self._route
        if not (reply.is_complete or self.login_holds()):
            return
        if not self.response_started:
            if head.status == 101:
                raise BadReplyError("it switched protocols unasked")
            host = self._fields[b"host"]
            self.start_reply(returned_head(head, route.own, host, self.grant), reply.length)
        if head.is_page and piece and not self._has_seen_page:
            self._has_seen_page = True
            route.naming.look_at(self.head.path, head.headers, piece)
        if reply.is_complete:
            # A tool that refuses an upload may not have read it, and would read it as a request.
            is_unread = self.more_body or (self._has_upload and head.status >= 400)
            if reply.is_reusable and not is_unread and self._tool is not None:
                route.pool.keep(self._tool)
                self._tool = None
            self.send_body(piece, False)
        elif piece:
            self.send_body(piece, True)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            return self.give_up(error)
        what = "broke off its reply to" if self.response_started else "did not answer a request for"
        logger.warning("hostlatch: the tool %s %r: %s.", what, self.head.path, error)
        self.end_with(_NO_ANSWER)
