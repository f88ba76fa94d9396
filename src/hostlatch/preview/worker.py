"""Runs inside Pyodide: turns the JavaScript worker's messages into ASGI, and back."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from hostlatch.messages.asgi import Message
from hostlatch.preview.target import import_host
from hostlatch.preview.tunnel import Tunnel


class Worker:
    def __init__(self, target: str | None) -> None:
        self._tunnel = Tunnel(import_host(target))

    async def start(self) -> None:
        await self._tunnel.start()

    async def serve(self, request_json: str, peer: Any) -> None:
        """`peer` has `receive()`, `send(json, bytes)` and `closed()`, which return promises."""
        request = json.loads(request_json)
        # Field by field, so that a page cannot put keys of its own into the scope.
        scope = {
            "type": "websocket" if request["socket"] else "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "scheme": "ws" if request["socket"] else "http",
            "method": request["method"],
            "path": unquote(request["path"]),
            "raw_path": request["path"].encode(),
            "query_string": request["query"].encode(),
            "headers": [(k.encode("latin-1"), v.encode("latin-1")) for k, v in request["headers"]],
            "extensions": {"websocket.http.response": {}},
        }

        async def receive() -> Message:
            message: Message = (await peer.receive()).to_py()
            return {k: bytes(v) if isinstance(v, memoryview) else v for k, v in message.items()}

        async def send(message: Message) -> None:
            fields = {key: value for key, value in message.items() if key != "body"}
            text = json.dumps(fields, default=lambda raw: raw.decode("latin-1"))
            if not await peer.send(text, message.get("body")):
                raise ConnectionAbortedError("the page closed this request")

        carrying = asyncio.ensure_future(self._tunnel.carry(scope, receive, send))
        await asyncio.wait([carrying, peer.closed()], return_when=asyncio.FIRST_COMPLETED)
        carrying.cancel()
        with suppress(asyncio.CancelledError, ConnectionAbortedError):
            await carrying
