"""Routes a request that the gate has let through to its carrier."""

import msgspec

from hostlatch.host import http, wire
from hostlatch.host.lifespan import Lifespan
from hostlatch.host.mux import Mux
from hostlatch.host.registry import MUX_PATH, Invoke, Registry
from hostlatch.messages.asgi import App, Receive, Scope, Send, send_reply
from hostlatch.messages.http import text_reply

_JSON = (b"content-type", b"application/json")
_TOO_DEEP = text_reply(400, f"JSON nesting is limited to {wire.MAX_NESTING} levels")


class Connection:
    """Never serve `handle` by itself: it checks nobody. The Loader puts the gate before it."""

    def __init__(self, registry: Registry, frontend: App | None, lifespan: Lifespan) -> None:
        self._registry = registry
        self._frontend = frontend
        self._lifespan = lifespan

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._handle_other(scope, receive, send)
        path, method, registry = scope["path"], scope["method"], self._registry
        endpoint = path[5:] if path.startswith("/api/") else ""
        invoke = registry.calls.get(endpoint)
        route = None if invoke else registry.routes.get(endpoint)
        limit = route.max_body_bytes if route else wire.MAX_BODY_BYTES
        headers = dict(scope["headers"])
        try:
            if b"content-length" not in headers:
                receive = http.limited(receive, limit)
            elif int(headers[b"content-length"]) > limit:
                raise http.TooLargeError(limit)

            if invoke is None:
                if route and method in route.methods:
                    from hostlatch.host.routes import run_route  # Starlette slows start-up.

                    return await run_route(route, scope, receive, send)
                if self._frontend and not registry.is_api(path):
                    return await self._frontend(scope, receive, send)
                endpoint, invoke = registry.find_channel(path) or (endpoint, None)
            if invoke is None or method != "POST":
                return await send_reply(scope, send, http.NOT_FOUND)
            content_type = headers.get(b"content-type", b"")
            if content_type.partition(b";")[0].strip().lower() != b"application/json":
                return await send_reply(scope, send, http.WRONG_TYPE)
            body = await http.read_body(receive)
        except http.TooLargeError as error:
            return await send_reply(scope, send, error.reply)

        if body is None:
            return None
        if wire.is_too_deep(body):
            return await send_reply(scope, send, _TOO_DEEP)
        answer = await _answer(endpoint, invoke, body)
        if answer is None:
            return await send_reply(scope, send, http.NOT_JSON)
        fields = [_JSON, (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": fields})
        return await send({"type": "http.response.body", "body": answer})

    async def _handle_other(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan.run(receive, send)
        elif scope["path"] == MUX_PATH:
            await Mux(self._registry, send).run(receive)
        else:
            await send_reply(scope, send, http.NOT_FOUND)


async def _answer(endpoint: str, invoke: Invoke, body: bytes) -> bytes | None:
    """Return the response envelope, or None if `body` is not JSON."""
    try:
        request = wire.decode_request(body)
    except wire.UNDECODABLE as error:
        return _bad_envelope(endpoint, body, error)
    try:
        if request.method != endpoint:
            raise wire.RemoteError("gateway/bad-request", f"The method must be {endpoint!r}.")
        return wire.success(request.rpc_id, await invoke(request.payload))
    except (Exception, SystemExit) as error:
        return wire.failure(request.rpc_id, wire.describe_error(error, endpoint))


def _bad_envelope(endpoint: str, body: bytes, error: Exception) -> bytes | None:
    try:
        message = msgspec.json.decode(body)
    except wire.UNDECODABLE:
        return None
    rpc_id = message.get("rpcId") if isinstance(message, dict) else None
    problem = wire.RemoteError("gateway/bad-request", f"Not a client-request: {error}")
    return wire.failure(
        rpc_id if isinstance(rpc_id, str) else "invalid-request",
        wire.describe_error(problem, endpoint),
    )
