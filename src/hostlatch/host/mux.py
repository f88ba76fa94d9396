"""Remote streams: many async generators over one WebSocket."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from hostlatch.host import wire
from hostlatch.host.pacing import Pacer
from hostlatch.host.registry import Registry
from hostlatch.messages.asgi import Message, Receive, Send

MAX_STREAMS = 128


class _PeerLeftError(Exception):
    """Tells a failed send from an OSError of the generator's own."""


class Mux:
    def __init__(self, registry: Registry, send: Send) -> None:
        self._registry = registry
        self._send = send
        self._open: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # Also those that are still cleaning up.

    async def run(self, receive: Receive) -> None:
        await receive()
        try:
            await self._send({"type": "websocket.accept"})
            refusal = None
            while not refusal and (message := await receive())["type"] == "websocket.receive":
                refusal = await self._handle(message)
            self._cancel_all()
            if refusal:
                await self._send({"type": "websocket.close", **refusal})
        except (_PeerLeftError, OSError):
            pass
        finally:
            self._cancel_all()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _cancel_all(self) -> None:
        while self._open:
            self._open.popitem()[1].cancel()

    async def _handle(self, message: Message) -> Message | None:
        """Return why the socket must close, if it must."""
        if message.get("text") is None:
            return {"code": 1003, "reason": "frames must be text"}
        text = message["text"].encode(errors="replace")
        if wire.is_too_deep(text):
            return {"code": 1008, "reason": f"nesting is limited to {wire.MAX_NESTING} levels"}
        try:
            frame = wire.decode_frame(text)
        except ValueError:
            return {"code": 1008, "reason": "malformed frame"}
        if isinstance(frame, wire.Cancel):
            if task := self._open.pop(frame.stream_id, None):
                task.cancel()
        elif frame.stream_id in self._open:
            return {"code": 1008, "reason": "duplicate stream id"}
        elif len(self._open) >= MAX_STREAMS:
            problem = f"A socket is limited to {MAX_STREAMS} open streams. Cancel some."
            await self._finish(frame, wire.RemoteError("gateway/too-many-streams", problem))
        else:
            self._open[frame.stream_id] = task = asyncio.create_task(self._pump(frame))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return None

    async def _pump(self, frame: wire.Open) -> None:
        task = asyncio.current_task()
        failure: BaseException | None = None
        try:
            async with aclosing(self._generator(frame)) as items:
                pacer = Pacer()
                async for item in items:
                    if self._open.get(frame.stream_id) is not task:
                        break  # The generator swallowed its cancellation.
                    await self._emit({"type": "item", "streamId": frame.stream_id, "value": item})
                    await pacer.step()
        except _PeerLeftError:
            return
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            failure = error
        if self._open.get(frame.stream_id) is task:
            with suppress(_PeerLeftError):
                await self._finish(frame, failure)
            del self._open[frame.stream_id]

    def _generator(self, frame: wire.Open) -> AsyncGenerator[object, None]:
        if stream := self._registry.streams.get(frame.endpoint):
            return stream(frame.payload)
        details = {"endpoint": frame.endpoint}
        if frame.endpoint in self._registry.calls:
            raise wire.RemoteError("gateway/signature-invalid", "That is not a stream.", details)
        raise wire.RemoteError("gateway/invocation-unavailable", "No such stream.", details)

    async def _finish(self, frame: wire.Open, error: BaseException | None) -> None:
        last: Message = {"type": "end", "streamId": frame.stream_id}
        if error is not None:
            last.update(type="error", error=wire.describe_error(error, frame.endpoint))
        await self._emit(last)

    async def _emit(self, frame: Message) -> None:
        # The server makes this wait while the peer is slow, and so the generator waits too.
        text = wire.encode(frame).decode()
        try:
            await self._send({"type": "websocket.send", "text": text})
        except (OSError, RuntimeError):
            raise _PeerLeftError from None
