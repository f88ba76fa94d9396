"""Translates ASGI requests for the gate, and its answers back. No policy lives here."""

# Or the annotations of nested functions would be evaluated for every request.
from __future__ import annotations

import asyncio
import threading
from asyncio import current_task
from collections.abc import Awaitable, Iterable
from typing import Any

from hostlatch.asgi.lease import Lease
from hostlatch.asgi.types import App, Message, Receive, Scope, Send
from hostlatch.gate import Gate
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.policy import PUBLIC, WEBSOCKET, Grant
from hostlatch.gate.replies import Reply, is_page_type, missing_page_headers
from hostlatch.redaction import hide_tokens_in_server_logs

_END_OF_EVENTS: Message = {"type": "http.response.body"}
_CLOSE: Message = {"type": "websocket.close", "code": 1008, "reason": "unauthorized"}

# Before Python 3.12, finding the running loop takes a system call, so each thread keeps its own.
_this_thread = threading.local()


def protect(app: App, gate: Gate, *, public: Iterable[str] = ()) -> App:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login."""
    return guard(app, gate, PublicPaths(public))


def guard(app: App, gate: Gate, paths: Paths) -> App:
    hide_tokens_in_server_logs()

    # The usual request stays in this one function: each further call is 5% of the gate's cost.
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
            scope["query_string"],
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
        lease: Lease | None = None

        def guarded_send(message: Message) -> Awaitable[None]:
            nonlocal lease
            if lease is not None:
                lease.before_sending(message)
            elif "status" in message:
                sized = plain = False
                fields = message.get("headers")
                if type(fields) is list:  # Looking into any other iterable might use it up.
                    for name, value in fields:
                        if name == b"content-length":
                            sized = True
                        elif name == b"content-type":
                            plain = not is_page_type(value)
                if not (sized and plain) or grant.response_headers:
                    message, lease = _start_response(message, gate, grant, task, send)
            elif "more_body" in message and message["more_body"] and grant is not PUBLIC:
                lease = Lease(gate, grant, task, send, None)
                lease.before_sending(message)
            return send(message)

        if method is WEBSOCKET:
            lease = Lease(gate, grant, task, send, _CLOSE)
            receive = _until_lapse(lease, receive)
        try:
            await app(scope, receive, guarded_send)
        except BaseException as error:
            if lease is None or not lease.explains(error):
                raise
        finally:
            if lease is not None:
                await lease.close()

    return guarded


async def send_reply(scope: Scope, send: Send, reply: Reply) -> None:
    if scope["type"] == "http":
        start, body = "http.response.start", "http.response.body"
    elif "websocket.http.response" in (scope.get("extensions") or ()):
        start, body = "websocket.http.response.start", "websocket.http.response.body"
    else:  # Without that extension, a server can only answer 403.
        return await send({"type": "websocket.close"})
    await send({"type": start, "status": reply.status, "headers": list(reply.headers)})
    await send({"type": body, "body": reply.body})


def _find_task() -> asyncio.Task[Any]:
    _this_thread.loop = asyncio.get_running_loop()
    task = current_task()
    assert task is not None
    return task


def _start_response(
    message: Message, gate: Gate, grant: Grant, task: asyncio.Task[Any], send: Send
) -> tuple[Message, Lease | None]:
    fields = list(message.get("headers", ()))
    found = {name.lower(): value for name, value in fields}
    content_type = found.get(b"content-type", b"")
    if is_page_type(content_type):
        fields += missing_page_headers(fields)
    message = {**message, "headers": [*fields, *grant.response_headers]}
    if b"content-length" in found or grant is PUBLIC:
        return message, None
    # Anything but events is cut off, so that half a download never looks whole.
    farewell = _END_OF_EVENTS if content_type.startswith(b"text/event-stream") else None
    return message, Lease(gate, grant, task, send, farewell)


def _until_lapse(lease: Lease, receive: Receive) -> Receive:
    async def guarded_receive() -> Message:
        message = await receive()
        return {**_CLOSE, "type": "websocket.disconnect"} if lease.lapsed else message

    return guarded_receive
