"""A Session's latest output, and its followers' places in it.

Output is numbered by byte. An event, such as a new size, stands between two bytes, so that a
replay meets it where a live follower did.
"""

import asyncio
import codecs
import re
from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from hostlatch.host.services.sessions.modes import Modes

RETAINED_BYTES = 512 * 1024
# Like a terminal, a slow follower holds the command back. One that stalls for longer is passed.
STALL_SECONDS = 1.0
# How far the command may get ahead. All of that has to be shown before a Ctrl-C is.
_LEAD_BYTES = 64 * 1024
_ITEM_BYTES = 64 * 1024
_MAX_EVENTS = 4096
_MID_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}")

Item = dict[str, Any]


class _Event(NamedTuple):
    number: int
    offset: int
    item: Item


@dataclass(eq=False)
class Follower:
    live_from: int = 0  # Where the output ended when it came. No item spans this place.
    offset: int = 0
    sets_pace: bool = True


class Scrollback:
    """`on_room` is called when `is_full` may have turned false."""

    def __init__(self, on_room: Callable[[], None]) -> None:
        self.dropped = Modes()
        self._on_room = on_room
        self._retained = bytearray()
        self._start = 0
        self._events: deque[_Event] = deque()
        self._dropped_events: dict[str, _Event] = {}  # The last of each type.
        self._event_count = 0
        self._closed = False
        self._keeping_up: set[Follower] = set()
        self._grew = asyncio.Event()

    @property
    def end(self) -> int:
        return self._start + len(self._retained)

    @property
    def is_full(self) -> bool:
        return bool(self._behind())

    def pass_stalled(self) -> None:
        self._keeping_up -= self._behind()
        self._on_room()

    def write(self, chunk: bytes) -> None:
        self._retained += chunk
        if (surplus := len(self._retained) - RETAINED_BYTES) > 0:
            self.dropped.feed(bytes(self._retained[:surplus]))
            del self._retained[:surplus]
            self._start += surplus
            while self._events and self._events[0].offset < self._start:
                self._drop_event()
        self._grew.set()

    def note(self, item: Item) -> None:
        self._event_count += 1
        self._events.append(_Event(self._event_count, self.end, item))
        if len(self._events) > _MAX_EVENTS:
            self._drop_event()
        self._grew.set()

    def close(self) -> None:
        self._closed = True
        self._grew.set()

    async def follow(self, follower: Follower) -> AsyncGenerator[Item, None]:
        """Yield `output`, `skipped` and the events, until closed."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        events_seen = 0
        try:
            while True:
                event = self._event_after(events_seen)
                if follower.offset < self._start:
                    decoder.reset()
                    yield self._skip(follower)
                elif event and event.offset <= follower.offset:
                    events_seen = event.number
                    if event.item["type"] == "exit" and (text := decoder.decode(b"", final=True)):
                        yield {"type": "output", "text": text}
                    yield event.item
                elif follower.offset < self.end:
                    chunk = self._take(follower, event.offset if event else self.end)
                    if text := decoder.decode(chunk):
                        yield {"type": "output", "text": text}
                elif self._closed:
                    return
                else:
                    self._keeping_up.add(follower)
                    self._grew.clear()
                    await self._grew.wait()
        finally:
            self._keeping_up.discard(follower)
            self._on_room()

    def _behind(self) -> set[Follower]:
        limit = self.end - _LEAD_BYTES
        return {each for each in self._keeping_up if each.sets_pace and each.offset < limit}

    def _drop_event(self) -> None:
        event = self._events.popleft()
        self._dropped_events[event.item["type"]] = event

    def _event_after(self, number: int) -> _Event | None:
        if number == self._event_count:
            return None
        position = number - (self._event_count - len(self._events))
        if position >= 0:
            return self._events[position]
        missed = [event for event in self._dropped_events.values() if event.number > number]
        return min(missed)

    def _skip(self, follower: Follower) -> Item:
        partial = _MID_CHARACTER.match(self._retained)
        skipped = self._start + (partial.end() if partial else 0) - follower.offset
        follower.offset += skipped
        return {"type": "skipped", "bytes": skipped}

    def _take(self, follower: Follower, limit: int) -> bytearray:
        if follower.offset < follower.live_from:
            limit = min(limit, follower.live_from)
        limit = min(limit, follower.offset + _ITEM_BYTES)
        chunk = self._retained[follower.offset - self._start : limit - self._start]
        follower.offset = limit
        self._keeping_up.add(follower)
        self._on_room()
        return chunk
