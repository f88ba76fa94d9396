"""A shared notepad behind the login. Run it with: python notes.py"""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

import hostlatch

host = hostlatch.Host("notes", static=Path(__file__).with_name("ui"))
notes: list[str] = []
added = asyncio.Condition()


@host.remote("notes/add")
async def add(text: str) -> int:
    if not text.strip():
        raise hostlatch.RemoteError("notes/empty", "Write something first.")
    async with added:
        notes.append(text)
        added.notify_all()
    return len(notes)


@host.stream("notes/follow")
async def follow(start: int = 0) -> AsyncIterator[str]:
    while True:
        async with added:
            while start >= len(notes):
                await added.wait()
        yield notes[start]
        start += 1


if __name__ == "__main__":
    hostlatch.serve(host)
