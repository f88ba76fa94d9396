"""The gate in front of a WSGI app. No policy lives here."""

# Or the annotations of nested functions would be evaluated for every request.
from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from hostlatch.activation import Gate
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.policy import HEADER_NAMES, PUBLIC, WEBSOCKET, Grant
from hostlatch.gate.replies import is_page_type, missing_page_headers
from hostlatch.messages.http import Header
from hostlatch.redaction import hide_tokens_in_server_logs

__all__ = ["protect"]

_HEADER_KEYS = [(name, f"HTTP_{name.decode().upper().replace('-', '_')}") for name in HEADER_NAMES]

_TextHeaders = list[tuple[str, str]]


def protect(app: WSGIApplication, gate: Gate, *, public: Iterable[str] = ()) -> WSGIApplication:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login."""
    paths = PublicPaths(public)
    hide_tokens_in_server_logs()

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        get = environ.get
        fields = [(name, _raw(environ[key])) for name, key in _HEADER_KEYS if key in environ]
        path = get("SCRIPT_NAME", "") + get("PATH_INFO", "") or "/"
        is_socket = "HTTP_UPGRADE" in environ and "websocket" in environ["HTTP_UPGRADE"].lower()
        method = WEBSOCKET if is_socket else environ["REQUEST_METHOD"]
        raw_path = _raw(get("RAW_URI") or get("REQUEST_URI") or path).partition(b"?")[0]
        policy = gate.policy
        grant = policy.check(method, path, raw_path, _raw(get("QUERY_STRING", "")), fields, paths)
        if not isinstance(grant, Grant):
            environ["QUERY_STRING"] = ""  # Servers log it, and it may hold the token.
            status = HTTPStatus(grant.status)
            start_response(f"{status.value} {status.phrase}", _as_text(grant.headers))
            return [b"" if method == "HEAD" else grant.body]

        def require_login() -> None:
            if gate.policy is policy and (grant is PUBLIC or policy.clock() < grant.end):
                return
            if not gate.policy.upholds(grant):
                # Servers take this for a dropped client: they cut the response off.
                raise ConnectionAbortedError("the login has ended")

        def guarded_start(status: str, fields: _TextHeaders, *exc_info: Any, **named: Any) -> Any:
            added = _added_headers(fields, grant)
            write = start_response(status, fields + added if added else fields, *exc_info, **named)

            def guarded_write(chunk: bytes) -> object:
                require_login()
                return write(chunk)

            return guarded_write

        body = app(environ, guarded_start)
        return body if isinstance(body, list | tuple) else _Stream(body, require_login)

    return guarded


class _Stream:
    """A class, as a generator that was never started would not pass `close` on."""

    def __init__(self, body: Iterable[bytes], require_login: Callable[[], None]) -> None:
        self._body = body
        self._require_login = require_login

    def __iter__(self) -> Iterator[bytes]:
        for count, chunk in enumerate(self._body):
            if count:  # A plain one-piece reply is let through, as under ASGI.
                self._require_login()
            yield chunk

    def close(self) -> None:
        if hasattr(self._body, "close"):
            self._body.close()


def _added_headers(fields: _TextHeaders, grant: Grant) -> _TextHeaders:
    for name, value in fields:
        if name.lower() == "content-type" and is_page_type(_raw(value)):
            page = missing_page_headers((_raw(name), _raw(value)) for name, value in fields)
            return _as_text([*page, *grant.response_headers])
    return _as_text(grant.response_headers)


def _raw(text: str) -> bytes:
    return text.encode("latin-1", "replace")


def _as_text(headers: Iterable[Header]) -> _TextHeaders:
    return [(name.decode().title(), value.decode()) for name, value in headers]
