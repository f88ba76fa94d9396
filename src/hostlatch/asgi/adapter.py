"""Translates ASGI requests for the gate, and its answers back. No policy lives here."""

from asyncio import current_task
from collections.abc import Awaitable, Iterable
from typing import Any

from hostlatch.asgi.lease import Lease, LoginEndedError
from hostlatch.asgi.types import App, Message, Receive, Scope, Send
from hostlatch.gate import Gate
from hostlatch.gate.paths import Paths, PublicPaths
from hostlatch.gate.policy import PUBLIC, WEBSOCKET, Grant
from hostlatch.gate.replies import PAGE_TYPES, Header, Reply, missing_page_headers
from hostlatch.redaction import hide_tokens_in_server_logs

_END_OF_EVENTS: Message = {"type": "http.response.body"}
_CLOSE: Message = {"type": "websocket.close", "code": 1008, "reason": "unauthorized"}


def protect(app: App, gate: Gate, *, public: Iterable[str] = ()) -> App:
    """Put `gate` in front of `app`. Only GET and HEAD of the `public` paths need no login."""
    return guard(app, gate, PublicPaths(public))


def guard(app: App, gate: Gate, paths: Paths) -> App:
    hide_tokens_in_server_logs()

    # One flat function: every further call would be a tenth of the gate's cost.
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

        fields = scope["headers"]
        headers = dict(fields)
        if len(headers) != len(fields) or b"host" not in headers:
            headers = joined_headers(fields)
        path = scope["path"]
        raw_path = scope.get("raw_path") or path.encode(errors="replace")
        grant = gate.policy.check(method, path, raw_path, scope["query_string"], headers, paths)
        if not isinstance(grant, Grant):
            scope["query_string"] = b""  # Servers log it, and it may hold the token.
            return await send_reply(scope, send, grant)

        task: Any = current_task()
        if method is WEBSOCKET:
            return await _run_socket(
                app, scope, receive, send, Lease(gate, grant, task, send, _CLOSE)
            )
        lease: Lease | None = None

        def guarded_send(message: Message) -> Awaitable[None]:
            nonlocal lease
            if lease is not None:
                if lease.lapsed:
                    raise LoginEndedError
                if not message.get("more_body"):
                    lease.release()
            elif message["type"] == "http.response.start":
                sized, content_type = False, b""
                fields = message.get("headers", ())
                if fields.__class__ is not list:
                    message["headers"] = fields = list(fields)
                for name, value in fields:
                    name = name.lower()
                    if name == b"content-length":
                        sized = True
                    elif name == b"content-type":
                        content_type = value.lower()
                if content_type.startswith(PAGE_TYPES):
                    fields = [*fields, *missing_page_headers(fields)]
                    message = {**message, "headers": fields}
                if grant.response_headers:
                    message = {**message, "headers": [*fields, *grant.response_headers]}
                if not sized and grant is not PUBLIC:
                    # Anything but events is cut off, so that half a download never looks whole.
                    events = content_type.startswith(b"text/event-stream")
                    lease = Lease(gate, grant, task, send, _END_OF_EVENTS if events else None)
            elif message.get("more_body") and grant is not PUBLIC:
                lease = Lease(gate, grant, task, send, None)
            return send(message)

        try:
            await app(scope, receive, guarded_send)
        except BaseException as error:
            if lease is None or not lease.explains(error):
                raise
        finally:
            if lease is not None:
                lease.release()

    return guarded


def joined_headers(fields: Iterable[Header]) -> dict[bytes, bytes]:
    values: dict[bytes, list[bytes]] = {}
    for name, value in fields:
        values.setdefault(name.lower(), []).append(value)
    return {name: b",".join(repeated) for name, repeated in values.items()}


async def send_reply(scope: Scope, send: Send, reply: Reply) -> None:
    if scope["type"] == "http":
        start, body = "http.response.start", "http.response.body"
    elif "websocket.http.response" in (scope.get("extensions") or ()):
        start, body = "websocket.http.response.start", "websocket.http.response.body"
    else:  # Without that extension, a server can only answer 403.
        return await send({"type": "websocket.close"})
    await send({"type": start, "status": reply.status, "headers": list(reply.headers)})
    await send({"type": body, "body": reply.body})


async def _run_socket(app: App, scope: Scope, receive: Receive, send: Send, lease: Lease) -> None:
    async def guarded_receive() -> Message:
        message = await receive()
        return {**_CLOSE, "type": "websocket.disconnect"} if lease.lapsed else message

    async def guarded_send(message: Message) -> None:
        if lease.lapsed:
            raise LoginEndedError
        await send(message)

    try:
        await app(scope, guarded_receive, guarded_send)
    except BaseException as error:
        if not lease.explains(error):
            raise
    finally:
        lease.release()
