"""Relays one WebSocket to the tool."""

import asyncio
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.http11 import Response

from hostlatch.messages.asgi import Receive, Scope, Send, send_reply
from hostlatch.messages.http import Header, Reply
from hostlatch.wrap.proxy.translation import Translation
from hostlatch.wrap.proxy.upstream import Upstream

# These two report how a socket ended, and may not be sent.
_NO_CODE, _BROKEN = 1005, 1006
_NORMAL, _GOING_AWAY, _SERVER_ERROR = 1000, 1001, 1011


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # A redirect is the client's to follow.


async def relay_socket(
    upstream: Upstream, translation: Translation, scope: Scope, receive: Receive, send: Send
) -> None:
    """Raise OSError if the tool gives no answer to the handshake."""
    await receive()
    host = dict(scope["headers"])[b"host"]
    (_, seen_as), *headers = translation.request_headers(scope["headers"], host)
    try:
        tool = await _Connect(
            f"ws://{seen_as}{translation.target(scope)}",
            sock=await upstream.connect(),
            additional_headers=[
                (name, value.encode(errors="surrogateescape").decode("latin-1"))
                for name, value in headers
                if not name.startswith("sec-websocket-")
            ],
            subprotocols=scope["subprotocols"] or None,
            user_agent_header=None,
            compression=None,
            open_timeout=None,
            ping_interval=None,
            close_timeout=1,
            max_size=None,
            max_queue=4,
        )
    except InvalidStatus as refusal:
        response = refusal.response
        fields = translation.response_headers(_passed_on(response), host)
        return await send_reply(
            scope, send, Reply(response.status_code, tuple(fields), bytes(response.body))
        )
    except (WebSocketException, ValueError) as error:
        raise ConnectionAbortedError from error

    async with tool:
        assert tool.response is not None
        fields = translation.response_headers(_passed_on(tool.response), host)
        with suppress(OSError):  # The client has left.
            await send(
                {"type": "websocket.accept", "subprotocol": tool.subprotocol, "headers": fields}
            )
            towards_client = asyncio.create_task(_to_client(tool, send))
            try:
                await _to_tool(receive, tool)
            finally:
                towards_client.cancel()


def _passed_on(response: Response) -> list[Header]:
    return [
        (name.encode(), value.encode("latin-1"))
        for name, value in response.headers.raw_items()
        if not name.lower().startswith("sec-websocket-")
    ]


async def _to_tool(receive: Receive, tool: ClientConnection) -> None:
    while (message := await receive())["type"] == "websocket.receive":
        # If the tool has closed, the other direction still has its last messages to deliver.
        with suppress(ConnectionClosed):
            await tool.send(message["bytes"] if message.get("text") is None else message["text"])
    code: int = message["code"]
    code = {_NO_CODE: _NORMAL, _BROKEN: _GOING_AWAY}.get(code, code)
    await tool.close(code, message.get("reason") or "")


async def _to_client(tool: ClientConnection, send: Send) -> None:
    with suppress(OSError, RuntimeError):  # The client has left.
        with suppress(ConnectionClosed):
            async for data in tool:
                await send(
                    {"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data}
                )
        code = tool.close_code or _BROKEN
        code = {_NO_CODE: _NORMAL, _BROKEN: _SERVER_ERROR}.get(code, code)
        await send({"type": "websocket.close", "code": code, "reason": tool.close_reason})
