"""A Host without a console, whose settings and functions use every supported type."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import pydantic

from hostlatch import Host, RemoteError

host = Host("typed")
closed = []


class Level(Enum):
    LOW = "low"
    HIGH = "high"


@dataclass(frozen=True)
class Item:
    text: str = "none"
    count: int = 3


@dataclass
class Options:
    enabled: bool = True
    limit: int | None = 10
    retries: int = 2
    label: str | None = "default"
    level: Level = Level.HIGH
    item: Item = Item()
    tags: list[str] = field(default_factory=list)


@dataclass
class Event:
    number: int
    kind: str = field(default="row", init=False)


class Model(pydantic.BaseModel):
    size: pydantic.PositiveInt
    where: Path = Path("here")


options = host.settings("options", Options)


@host.remote("typed/echo")
def echo(items: dict[str, list[Item]]):
    return items


@host.remote("typed/event")
async def event() -> list[Event]:
    return [Event(1)]


@host.remote("typed/join")
def join(path: Path, model: Model) -> tuple[Path, Model]:
    return path / model.where, model


@host.remote("typed/closed")
async def was_closed() -> list[int]:
    return closed


@host.stream("typed/rows")
def rows(to: int, fail: bool = False) -> Iterator[Event]:
    database = sqlite3.connect(":memory:")  # It refuses any other thread.
    try:
        for number in range(to):
            yield Event(*database.execute("SELECT ?", [number]).fetchone())
        if fail:
            raise RemoteError("typed/no", "no more")
    finally:
        database.close()
        closed.append(to)


@host.route("/api/refuse")
def refuse(request):
    raise RemoteError("typed/no", "not today", {"retry": 1})
