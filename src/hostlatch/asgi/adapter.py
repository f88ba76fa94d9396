"""Translates ASGI requests for the gate, and its answers back. No policy lives here."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from hostlatch.activation import Gate
from hostlatch.asgi.peer import user_of
from hostlatch.asgi.tenancy import Tenancy
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.request import WEBSOCKET, Request, headers_by_name
from hostlatch.messages.asgi import App, Receive, Scope, Send, send_reply
from hostlatch.messages.http import Reply
from hostlatch.outermost import keep_outermost
from hostlatch.redaction import hide_tokens_in_server_logs

# Frameworks each type the three arguments in their own way.
AnyApp = Callable[[Any, Any, Any], Awaitable[None]]


def protect(app: AnyApp, gate: Gate, *, public: Iterable[str] = ()) -> AnyApp:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login."""
    paths = PublicPaths(public)
    return keep_outermost(app, lambda inner: guard(inner, gate, paths))


def guard(app: App, gate: Gate, paths: Paths) -> App:
    hide_tokens_in_server_logs()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        verdict = gate.check(request_of(scope), paths)
        if isinstance(verdict, Reply):
            scope["query_string"] = b""  # Servers log it, and it may hold the token.
            return await send_reply(scope, send, verdict)

        tenancy = Tenancy(gate, verdict, scope, receive, send)
        try:
            await app(scope, tenancy.receive, tenancy.send)
        except BaseException as error:
            if not tenancy.explains(error):
                raise
        finally:
            tenancy.close()
            if tenancy.farewell is not None:
                await tenancy.farewell

    return guarded


def request_of(scope: Scope) -> Request:
    if scope["type"] == "http":
        method = scope["method"]
    elif scope["type"] == "websocket":
        method = WEBSOCKET
    else:
        raise RuntimeError(f"hostlatch cannot check ASGI connections of type {scope['type']!r}")
    headers = headers_by_name(scope["headers"])
    query = scope.get("query_string", b"")  # Optional for a WebSocket.
    user = user_of(scope, headers)
    return Request(method, scope["path"], scope.get("raw_path"), query, headers, user)
