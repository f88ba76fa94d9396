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
from hostlatch.gate.grant import Grant
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import Request, headers_by_name, method_of
from hostlatch.messages.http import Header, Reply, as_bytes, as_fields, as_text
from hostlatch.redaction import hide_tokens_in_server_logs
from hostlatch.system.peers import user_of_connection

__all__ = ["protect"]

_App = TypeVar("_App", bound=Application)


def protect(app: _App, gate: Gate, *, public: Iterable[str] = ()) -> _App:
    """Put `gate` in front of `app`, in place. Only GET and HEAD of `public` paths need no login."""
    paths = PublicPaths(public)
    hide_tokens_in_server_logs()
    find_handler = app.find_handler
    tenancies: dict[IOStream, _Tenancy] = {}

    def find_handler_behind_gate(request: HTTPServerRequest, **named: Any) -> HTTPMessageDelegate:
        connection = cast(HTTP1Connection, request.connection)
        stream = connection.stream
        verdict = gate.check(_request_of(request, stream), paths)
        if isinstance(verdict, Reply):
            return _Answer(connection, verdict, has_body=request.method != "HEAD")
        delegate = find_handler(request, **named)
        _add_headers(connection, verdict)
        if stream not in tenancies:
            release_on_close(stream)
        else:
            gate.leases.release(tenancies[stream])
        tenancies[stream] = _Tenancy(verdict, stream, delegate)
        gate.leases.hold(tenancies[stream])
        return delegate

    # A lease lasts until the connection's next request or its end, since Tornado goes on writing
    # after a handler has finished. The stream's one close callback is Tornado's own.
    def release_on_close(stream: IOStream) -> None:
        close = stream.close

        def release_and_close(*arguments: Any, **named: Any) -> None:
            if stream in tenancies:
                gate.leases.release(tenancies.pop(stream))
            close(*arguments, **named)

        vars(stream)["close"] = release_and_close

    # Every request is routed through this, before its body is read.
    vars(app)["find_handler"] = find_handler_behind_gate
    return app


def _request_of(request: HTTPServerRequest, stream: IOStream) -> Request:
    return Request(
        method_of(request.method or "", request.headers.get("Upgrade", "")),
        unquote(request.path),
        as_bytes(request.path),
        as_bytes(request.query),
        headers_by_name(as_fields(request.headers.get_all())),
        user_of_connection(stream.socket, stream),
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


class _Tenancy:
    def __init__(self, grant: Grant, stream: IOStream, delegate: HTTPMessageDelegate) -> None:
        self.grant = grant
        self._stream = stream
        self._delegate = delegate

    def end(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._stream.io_loop.add_callback(self._cut_off)

    def _cut_off(self) -> None:
        handler = getattr(self._delegate, "handler", None)
        if isinstance(handler, WebSocketHandler):
            handler.close(CLOSE_CODE, CLOSE_REASON)
            self._stream.io_loop.call_later(GRACE_SECONDS, self._stream.close)
        else:
            self._stream.close()
