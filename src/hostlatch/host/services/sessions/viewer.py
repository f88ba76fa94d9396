"""`session/attach`: a page's two-way stream, with its keys going in and the output coming out.

Several pages can show one Session. The one that was used last drives it: that page sets the
size and the pace, and it alone answers what a program asks of its terminal.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec import Raw, Struct

from hostlatch.host.services.sessions.scrollback import Follower, Item
from hostlatch.host.services.sessions.session import Session
from hostlatch.host.services.sessions.terminal import Cells, Size
from hostlatch.host.wire import UNDECODABLE, RemoteError

# A browser takes whatever it is sent, however slowly it draws, so it has to report its progress.
_MAX_UNSHOWN_BYTES = 128 * 1024


class _Message(Struct, tag=str.lower, forbid_unknown_fields=True):
    pass


class Input(_Message):
    text: str


class Binary(_Message):
    """Input that is not UTF-8, as some mouse reports are."""

    data: bytes


class Drive(_Message):
    columns: Cells
    rows: Cells


class Shown(_Message):
    """The page has drawn the output up to this `offset`."""

    offset: int


_decode = msgspec.json.Decoder(Input | Binary | Drive | Shown).decode


class Viewer:
    """`fresh` is for the page that has just started the Session: nothing is old news to it."""

    def __init__(self, session: Session, *, fresh: bool) -> None:
        self._session = session
        self._terminal = session.terminal
        self._follower = Follower(0 if fresh else self._terminal.output.end)
        self._shown = 0
        self._progressed = asyncio.Event()

    def hear(self, raw: Raw) -> None:
        try:
            message = _decode(raw)
        except UNDECODABLE as error:
            raise RemoteError("gateway/input-invalid", f"session/attach: {error}") from None
        if isinstance(message, Shown):
            self._shown = max(self._shown, message.offset)
            self._progressed.set()
        elif isinstance(message, Drive):
            self._drive()
            self._terminal.resize(Size(message.columns, message.rows))
        elif self._session.exit is None:  # Keys that cross the exit on their way are no error.
            self._terminal.write(
                message.text.encode() if isinstance(message, Input) else message.data
            )

    async def items(self) -> AsyncGenerator[Item, None]:
        output, follower = self._terminal.output, self._follower
        needs_redraw = False
        self._session.viewers.append(follower)
        self._drive()
        try:
            async with aclosing(output.follow(follower)) as items:
                async for item in items:
                    if item["type"] == "skipped":
                        item["prologue"] = output.dropped.prologue().decode(errors="ignore")
                        needs_redraw = output.dropped.is_full_screen
                        self._shown = follower.offset
                    elif item["type"] == "output":
                        item["offset"] = follower.offset
                        item["answer"] = follower.sets_pace and follower.offset > follower.live_from
                    yield item
                    if needs_redraw and follower.offset == output.end:
                        needs_redraw = False
                        self._terminal.ask_for_redraw()
                    while follower.offset - self._shown >= _MAX_UNSHOWN_BYTES:
                        self._progressed.clear()
                        await self._progressed.wait()
        finally:
            self._session.viewers.remove(follower)
            self._choose_driver()

    def _drive(self) -> None:
        self._session.viewers.sort(key=lambda viewer: viewer is self._follower)
        self._choose_driver()

    def _choose_driver(self) -> None:
        for viewer in self._session.viewers:
            viewer.sets_pace = viewer is self._session.viewers[-1]
