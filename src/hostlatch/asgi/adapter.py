"""Translates ASGI requests for the gate, and its answers back. No policy lives here."""

import asyncio
import threading
from asyncio import current_task
from collections.abc import Iterable
from typing import Any

from hostlatch.activation import Gate
from hostlatch.asgi.exchange import Exchange
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.policy import WEBSOCKET, Grant
from hostlatch.messages.asgi import App, Receive, Scope, Send, send_reply
from hostlatch.redaction import hide_tokens_in_server_logs

# Before Python 3.12, finding the running loop takes a system call, so each thread keeps its own.
_this_thread = threading.local()


def protect(app: App, gate: Gate, *, public: Iterable[str] = ()) -> App:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login."""
    return guard(app, gate, PublicPaths(public))


def guard(app: App, gate: Gate, paths: Paths) -> App:
    hide_tokens_in_server_logs()

    # Not split into helpers: each further call is 5% of the gate's cost.
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        kind = scope["type"]
        if kind == "http":
            method = scope["method"]
        elif kind == "websocket":
            method = WEBSOCKET
        elif kind == "lifespan":
            return await app(scope, receive, send)
        else:
            raise RuntimeError(f"hostlatch cannot check ASGI connections of type {kind!r}")

        grant = gate.policy.check(
            method,
            scope["path"],
            scope.get("raw_path"),
            scope.get("query_string", b""),  # Optional for a WebSocket.
            scope["headers"],
            paths,
        )
        if not isinstance(grant, Grant):
            scope["query_string"] = b""  # Servers log it, and it may hold the token.
            return await send_reply(scope, send, grant)

        try:
            task = current_task(_this_thread.loop) or _find_task()
        except AttributeError:
            task = _find_task()
        exchange = Exchange(gate, grant, task, send)
        if method is WEBSOCKET:
            receive = exchange.watch_socket(receive)
        try:
            await app(scope, receive, exchange.send)
        except BaseException as error:
            if exchange.lease is None or not exchange.lease.explains(error):
                raise
        finally:
            if exchange.lease is not None:
                await exchange.lease.close()

    return guarded


def is_signed_in(gate: Gate, scope: Scope) -> bool:
    verdict = gate.policy.check("GET", "", None, b"", scope["headers"], PublicPaths(()))
    return isinstance(verdict, Grant)


def _find_task() -> asyncio.Task[Any]:
    _this_thread.loop = asyncio.get_running_loop()
    task = current_task()
    assert task is not None
    return task
