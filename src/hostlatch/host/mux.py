"""Remote streams: many async generators over one WebSocket."""

import asyncio
from contextlib import aclosing, suppress
from typing import NamedTuple

from msgspec import Raw

from hostlatch.host import wire
from hostlatch.host.pacing import Pacer
from hostlatch.host.registry import MUX_PATH, Registry, Stream
from hostlatch.messages.asgi import Message, Receive, Send

MAX_STREAMS = 128


class _PeerLeftError(Exception):
    """Tells a failed send from an OSError of the generator's own."""


class _Running(NamedTuple):
    stream: Stream
    task: asyncio.Task[None]


class Mux:
    def __init__(self, registry: Registry, send: Send) -> None:
        self._registry = registry
        self._send = send
        self._open: dict[str, _Running] = {}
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
            self._open.popitem()[1].task.cancel()

    async def _handle(self, message: Message) -> Message | None:
        """Return why the socket must close, if it must."""
        if message.get("text") is None:
            return {"code": 1003, "reason": "frames must be text"}
        text = message["text"].encode(errors="replace")
        if wire.is_too_deep(text):
            return {"code": 1008, "reason": f"nesting is limited to {wire.MAX_NESTING} levels"}
        try:
            frame = wire.decode_frame(text)
        except wire.UNDECODABLE:
            return {"code": 1008, "reason": "malformed frame"}
        running = self._open.get(frame.stream_id)
        if isinstance(frame, wire.Open):
            if running:
                return {"code": 1008, "reason": "duplicate stream id"}
            await self._start(frame)
        elif running is None:
            pass  # It ended while the frame was on its way.
        elif isinstance(frame, wire.Cancel):
            self._open.pop(frame.stream_id).task.cancel()
        elif running.stream.hear is None:
            return {"code": 1008, "reason": "that stream takes no items"}
        else:
            try:
                running.stream.hear(frame.value)
            except wire.RemoteError as error:
                self._open.pop(frame.stream_id).task.cancel()
                await self._finish(frame.stream_id, wire.describe_error(error, MUX_PATH))
        return None

    async def _start(self, frame: wire.Open) -> None:
        try:
            stream = self._new_stream(frame)
        except Exception as error:
            return await self._finish(frame.stream_id, wire.describe_error(error, frame.endpoint))
        task = asyncio.create_task(self._pump(frame, stream))
        self._open[frame.stream_id] = _Running(stream, task)
        self._tasks.add(task)
        return task.add_done_callback(self._tasks.discard)

    def _new_stream(self, frame: wire.Open) -> Stream:
        if len(self._open) >= MAX_STREAMS:
            problem = f"A socket is limited to {MAX_STREAMS} open streams. Cancel some."
            raise wire.RemoteError("gateway/too-many-streams", problem)
        if start := self._registry.streams.get(frame.endpoint):
            return start(frame.payload)
        details = {"endpoint": frame.endpoint}
        if frame.endpoint in self._registry.calls:
            raise wire.RemoteError("gateway/signature-invalid", "That is not a stream.", details)
        raise wire.RemoteError("gateway/invocation-unavailable", "No such stream.", details)

    async def _pump(self, frame: wire.Open, stream: Stream) -> None:
        def is_open() -> bool:
            running = self._open.get(frame.stream_id)
            return running is not None and running.stream is stream

        failure = None
        try:
            async with aclosing(stream.items) as items:
                pacer = Pacer()
                async for item in items:
                    if not is_open():
                        break  # The generator swallowed its cancellation.
                    await self._emit({"type": "item", "streamId": frame.stream_id, "value": item})
                    await pacer.step()
        except _PeerLeftError:
            return
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            # The error itself would keep this frame, and so the whole connection, in memory.
            if is_open():
                failure = wire.describe_error(error, frame.endpoint)
        if is_open():
            with suppress(_PeerLeftError):
                await self._finish(frame.stream_id, failure)
            del self._open[frame.stream_id]

    async def _finish(self, stream_id: str, error: Raw | None) -> None:
        last: Message = {"type": "end", "streamId": stream_id}
        if error is not None:
            last.update(type="error", error=error)
        await self._emit(last)

    async def _emit(self, frame: Message) -> None:
        # The server makes this wait while the peer is slow, and so the generator waits too.
        text = wire.encode(frame).decode()
        try:
            await self._send({"type": "websocket.send", "text": text})
        except (OSError, RuntimeError):
            raise _PeerLeftError from None
