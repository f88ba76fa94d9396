"""ASGI's types, and a whole reply in its terms."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from hostlatch.messages.http import Reply

# Where hostlatch's own server says who owns the other end of the connection.
USER_KEY = "hostlatch.user"

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


async def send_reply(scope: Scope, send: Send, reply: Reply) -> None:
    if scope["type"] == "http":
        start, body = "http.response.start", "http.response.body"
    elif "websocket.http.response" in (scope.get("extensions") or ()):
        start, body = "websocket.http.response.start", "websocket.http.response.body"
    else:  # Without that extension, a server can only answer 403.
        return await send({"type": "websocket.close"})
    await send({"type": start, "status": reply.status, "headers": list(reply.headers)})
    await send({"type": body, "body": reply.body})
