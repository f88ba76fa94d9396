"""Translates WSGI requests for the gate, and its answers back. No policy lives here."""

import gc
import sys
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, Protocol, TypeVar, overload
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from hostlatch.activation import Gate
from hostlatch.gate.grant import PUBLIC
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.request import HEADER_NAMES, Headers, Request, method_of
from hostlatch.messages.asgi import USER_KEY
from hostlatch.messages.http import Reply, User, as_bytes, as_text
from hostlatch.outermost import guard_in_place, keep_outermost
from hostlatch.redaction import hide_tokens_in_server_logs
from hostlatch.system.peers import UNIDENTIFIED
from hostlatch.wsgi.call import Call
from hostlatch.wsgi.connection import Connections

_HEADER_KEYS = [(name, f"HTTP_{name.decode().upper().replace('-', '_')}") for name in HEADER_NAMES]


class _FlaskLike(Protocol):
    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Any: ...


_AnyApp = Callable[[Any, Any], Any]  # Type checkers infer more than WSGI for untyped Django.
_Flask = TypeVar("_Flask", bound=_FlaskLike)


@overload
def protect(app: _Flask, gate: Gate, *, public: Iterable[str] = ()) -> _Flask: ...
@overload
def protect(app: _AnyApp, gate: Gate, *, public: Iterable[str] = ()) -> WSGIApplication: ...
def protect(app: Any, gate: Gate, *, public: Iterable[str] = ()) -> Any:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login.

    A Flask app is changed in place. For any other app, serve the result.
    """
    guard = partial(_guard, gate=gate, paths=PublicPaths(public))
    hide_tokens_in_server_logs()
    flask = getattr(sys.modules.get("flask"), "Flask", None)
    if flask is None:
        return keep_outermost(app, guard)
    if isinstance(app, flask):
        guard_in_place(app, guard)
        return app
    # Given a Flask app's `wsgi_app`, guard that app too: extensions wrap `wsgi_app`, and answer by
    # themselves. Once a middleware has replaced it, only a search leads back to the app.
    for each in gc.get_objects():
        if issubclass(type(each), flask) and each.wsgi_app == app:
            guard_in_place(each, guard)
    return keep_outermost(app, guard)


def _guard(app: WSGIApplication, *, gate: Gate, paths: Paths) -> WSGIApplication:
    connections = Connections(gate)

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        connection = connections.find(environ, start_response)
        user = connection.user if connection else environ.get(USER_KEY, UNIDENTIFIED)
        request = _request_of(environ, user)
        verdict = gate.check(request, paths)
        if connection:
            connection.grant = PUBLIC if isinstance(verdict, Reply) else verdict
        if isinstance(verdict, Reply):
            environ["QUERY_STRING"] = ""  # Servers log it, and it may hold the token.
            status = HTTPStatus(verdict.status)
            start_response(f"{status.value} {status.phrase}", as_text(verdict.headers))
            return [b"" if request.method == "HEAD" else verdict.body]
        return Call(gate, verdict, start_response).run(app, environ)

    return guarded


def _request_of(environ: WSGIEnvironment, user: User) -> Request:
    get = environ.get
    # The server has already normalised the names, and joined repeated headers.
    headers = {name: as_bytes(environ[key]) for name, key in _HEADER_KEYS if key in environ}
    target = get("RAW_URI") or get("REQUEST_URI")
    return Request(
        method_of(environ["REQUEST_METHOD"], get("HTTP_UPGRADE", "")),
        get("SCRIPT_NAME", "") + get("PATH_INFO", "") or "/",
        as_bytes(target).partition(b"?")[0] if target else None,
        as_bytes(get("QUERY_STRING", "")),
        Headers(headers),
        user,
    )
