"""The gate in front of a Tornado app. No policy lives here."""

from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from tornado.http1connection import HTTP1Connection
from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest, ResponseStartLine
from tornado.iostream import IOStream
from tornado.web import Application
from tornado.websocket import WebSocketHandler

from hostlatch.activation import Gate
from hostlatch.activation.leases import CLOSE_CODE, CLOSE_REASON, GRACE_SECONDS
from hostlatch.gate.grant import PUBLIC, Grant
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import Request, headers_by_name, method_of
from hostlatch.messages.http import Header, Reply, User, as_bytes, as_fields, as_text
from hostlatch.redaction import hide_tokens_in_server_logs
from hostlatch.system.peers import user_of_socket

__all__ = ["protect"]

_App = TypeVar("_App", bound=Application)


def protect(app: _App, gate: Gate, *, public: Iterable[str] = ()) -> _App:
    """Put `gate` in front of `app`, in place. Only GET and HEAD of `public` paths need no login."""
    paths = PublicPaths(public)
    hide_tokens_in_server_logs()
    find_handler = app.find_handler
    key = f"hostlatch {id(paths)}"  # Each guard keeps its own state on the stream.

    def find_handler_behind_gate(request: HTTPServerRequest, **named: Any) -> HTTPMessageDelegate:
        exchange = cast(HTTP1Connection, request.connection)
        connection = vars(exchange.stream).get(key)
        if connection is None:
            connection = vars(exchange.stream)[key] = _Connection(gate, exchange.stream)
        verdict = gate.check(_request_of(request, connection.user), paths)
        if isinstance(verdict, Reply):
            connection.grant = PUBLIC
            return _Answer(exchange, verdict, has_body=request.method != "HEAD")
        _add_headers(exchange, verdict)
        connection.grant = verdict
        delegate = connection.delegate = find_handler(request, **named)
        return delegate

    # Every request is routed through this, before its body is read.
    vars(app)["find_handler"] = find_handler_behind_gate
    return app


def _request_of(request: HTTPServerRequest, user: User) -> Request:
    return Request(
        method_of(request.method or "", request.headers.get("Upgrade", "")),
        unquote(request.path),
        as_bytes(request.path),
        as_bytes(request.query),
        headers_by_name(as_fields(request.headers.get_all())),
        user,
    )


def _add_headers(connection: HTTP1Connection, grant: Grant) -> None:
    write_headers = connection.write_headers

    def write_with_ours(start_line: Any, headers: HTTPHeaders, chunk: bytes | None = None) -> Any:
        _extend(headers, grant.added_headers(as_fields(headers.get_all())))
        return write_headers(start_line, headers, chunk)

    vars(connection)["write_headers"] = write_with_ours


def _extend(headers: HTTPHeaders, fields: Iterable[Header]) -> HTTPHeaders:
    for name, value in as_text(fields):
        headers.add(name, value)
    return headers


class _Answer(HTTPMessageDelegate):
    """Sends the gate's own reply. It logs nothing, and keeps none of the request's body."""

    def __init__(self, connection: HTTP1Connection, reply: Reply, *, has_body: bool) -> None:
        self._connection = connection
        self._reply = reply
        self._has_body = has_body

    def finish(self) -> None:
        reply = self._reply
        start_line = ResponseStartLine("HTTP/1.1", reply.status, HTTPStatus(reply.status).phrase)
        body = reply.body if self._has_body else b""
        self._connection.write_headers(start_line, _extend(HTTPHeaders(), reply.headers), body)
        self._connection.finish()


class _Connection:
    """It holds the lease, since Tornado goes on writing after a handler has finished."""

    # Those of its latest request.
    grant = PUBLIC
    delegate: HTTPMessageDelegate | None = None

    def __init__(self, gate: Gate, stream: IOStream) -> None:
        self.user = user_of_socket(stream.socket)
        self._stream = stream
        close = stream.close

        def release_and_close(*arguments: Any, **named: Any) -> None:
            gate.leases.release(self)
            close(*arguments, **named)

        # The stream's one close callback is Tornado's own.
        vars(stream)["close"] = release_and_close
        if not stream.closed():
            gate.leases.hold(self)

    def end(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._stream.io_loop.add_callback(self._cut_off)

    def _cut_off(self) -> None:
        handler = getattr(self.delegate, "handler", None)
        if isinstance(handler, WebSocketHandler):
            handler.close(CLOSE_CODE, CLOSE_REASON)
            self._stream.io_loop.call_later(GRACE_SECONDS, self._stream.close)
        else:
            self._stream.close()
