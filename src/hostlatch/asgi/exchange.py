"""One admitted request: adds the gate's headers to its response, and puts a lease on a stream."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from msgspec import Struct

from hostlatch.activation import Gate
from hostlatch.asgi.lease import Lease
from hostlatch.gate.policy import PUBLIC, Grant
from hostlatch.gate.replies import is_page_type, missing_page_headers
from hostlatch.messages.asgi import Message, Receive, Send

_END_OF_EVENTS: Message = {"type": "http.response.body"}
_CLOSE: Message = {"type": "websocket.close", "code": 1008, "reason": "unauthorized"}


class Exchange(Struct):  # Quicker to create than a closure or a plain object.
    gate: Gate
    grant: Grant
    task: asyncio.Task[Any]
    to_server: Send
    lease: Lease | None = None

    def send(self, message: Message) -> Awaitable[None]:
        if self.lease is not None:
            self.lease.before_sending(message)
        elif "status" in message:
            sized = plain = False
            fields = message.get("headers")
            if type(fields) is list:  # Looking into any other iterable might use it up.
                for name, value in fields:
                    if name == b"content-length":
                        sized = True
                    elif name == b"content-type":
                        plain = not is_page_type(value)
            if not (sized and plain) or self.grant.response_headers:
                message = self._start_response(message)
        elif "more_body" in message and message["more_body"] and self.grant is not PUBLIC:
            self._start_lease(None).before_sending(message)
        to_server = self.to_server  # Calling a field like a method adds 3% to the gate's cost.
        return to_server(message)

    def watch_socket(self, receive: Receive) -> Receive:
        lease = self._start_lease(_CLOSE)

        async def receive_until_lapse() -> Message:
            message = await receive()
            return {**_CLOSE, "type": "websocket.disconnect"} if lease.lapsed else message

        return receive_until_lapse

    def _start_response(self, message: Message) -> Message:
        fields = list(message.get("headers", ()))
        found = {name.lower(): value for name, value in fields}
        content_type = found.get(b"content-type", b"")
        if is_page_type(content_type):
            fields += missing_page_headers(fields)
        if b"content-length" not in found and self.grant is not PUBLIC:
            # Anything but events is cut off, so that half a download never looks whole.
            is_events = content_type.startswith(b"text/event-stream")
            self._start_lease(_END_OF_EVENTS if is_events else None)
        return {**message, "headers": [*fields, *self.grant.response_headers]}

    def _start_lease(self, farewell: Message | None) -> Lease:
        self.lease = Lease(self.gate, self.grant, self.task, self.to_server, farewell)
        return self.lease
