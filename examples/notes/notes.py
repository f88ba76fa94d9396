"""A shared notepad behind the login. Run it with: python notes.py"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hostlatch

host = hostlatch.Host("notes", static=Path(__file__).with_name("ui"))
added = asyncio.Condition()


@dataclass
class Note:
    id: int
    text: str


def query(sql: str, *parameters: object) -> list[Any]:
    with closing(sqlite3.connect(host.home / "notes.sqlite")) as database, database:
        return database.execute(sql, parameters).fetchall()


@host.on_start
def create_table() -> None:
    query("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)")


@host.remote("notes/add")
async def add(text: str) -> None:
    if not text.strip():
        raise hostlatch.RemoteError("notes/empty", "Write something first.")
    async with added:
        query("INSERT INTO notes (text) VALUES (?)", text)
        added.notify_all()


@host.stream("notes/follow")
async def follow(after: int = 0) -> AsyncIterator[Note]:
    while True:
        async with added:
            while not (rows := query("SELECT id, text FROM notes WHERE id > ? ORDER BY id", after)):
                await added.wait()
        for row in rows:
            yield Note(*row)
        after = rows[-1][0]


if __name__ == "__main__":
    hostlatch.serve(host)
