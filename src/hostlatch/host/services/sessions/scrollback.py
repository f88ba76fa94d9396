"""A Session's latest output, and its followers' places in it."""

import asyncio
import codecs
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

RETAINED_BYTES = 512 * 1024
# Like a terminal, a slow follower holds the command back. One that stalls for longer is passed.
STALL_SECONDS = 1.0
_ITEM_BYTES = 64 * 1024
_MID_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}")


@dataclass(eq=False)
class _Follower:
    offset: int


class Scrollback:
    def __init__(self) -> None:
        self._retained = bytearray()
        self._end = 0
        self._closed = False
        self._keeping_up: set[_Follower] = set()
        self._grew = asyncio.Event()
        self._advanced = asyncio.Event()

    async def write(self, chunk: bytes) -> None:
        new_start = self._end + len(chunk) - RETAINED_BYTES
        while behind := {f for f in self._keeping_up if f.offset < new_start}:
            self._advanced.clear()
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    await self._advanced.wait()
            except TimeoutError:
                self._keeping_up -= behind
        self._retained += chunk
        del self._retained[:-RETAINED_BYTES]
        self._end += len(chunk)
        self._grew.set()

    def close(self) -> None:
        self._closed = True
        self._grew.set()

    async def follow(self) -> AsyncGenerator[str | int, None]:
        """Yield text, or the number of bytes that are no longer retained, until closed."""
        follower = _Follower(0)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        try:
            while follower.offset < self._end or not self._closed:
                start = self._end - len(self._retained)
                skipped = 0
                if follower.offset < start:
                    decoder.reset()
                    partial = _MID_CHARACTER.match(self._retained)
                    skipped = start + (partial.end() if partial else 0) - follower.offset
                    follower.offset += skipped
                position = follower.offset - start
                chunk = self._retained[position : position + _ITEM_BYTES]
                follower.offset += len(chunk)
                self._keeping_up.add(follower)
                self._advanced.set()
                if skipped:
                    yield skipped
                if text := decoder.decode(chunk):
                    yield text
                if follower.offset == self._end and not self._closed:
                    self._grew.clear()
                    await self._grew.wait()
            if text := decoder.decode(b"", final=True):
                yield text
        finally:
            self._keeping_up.discard(follower)
            self._advanced.set()
