"""Gives an author's functions one form, whether they are `async` or plain."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing, closing, suppress
from queue import SimpleQueue
from typing import Any, get_args

from hostlatch.errors import HostlatchError
from hostlatch.host.remote import type_hints
from hostlatch.host.values import holds_dataclass, with_defaults
from hostlatch.system import HAS_THREADS
from hostlatch.threads import in_thread

Function = Callable[..., Any]
Items = AsyncGenerator[Any, None]

_END = object()


def as_coroutine(function: Function) -> Callable[..., Awaitable[Any]]:
    if inspect.isasyncgenfunction(function) or inspect.isgeneratorfunction(function):
        raise HostlatchError(f"{function!r} yields. Register it with `stream`.")
    if inspect.iscoroutinefunction(function):
        return function

    async def call(*args: object, **kwargs: object) -> Any:
        result = await in_thread(function, *args, **kwargs)
        # A plain decorator around an `async def` hands its coroutine back.
        return await result if inspect.isawaitable(result) else result

    return call


def as_remote(function: Function) -> Callable[..., Awaitable[Any]]:
    call = as_coroutine(function)

    async def call_and_complete(**arguments: object) -> Any:
        return with_defaults(await call(**arguments))

    return call_and_complete if holds_dataclass(type_hints(function).get("return")) else call


def as_stream(name: str, function: Function) -> Callable[..., Items]:
    is_plain = inspect.isgeneratorfunction(function)
    if not (is_plain or inspect.isasyncgenfunction(function)):
        raise HostlatchError(f"{name}: a stream must be a function that yields.")

    def start(**arguments: object) -> Items:
        items: Any = function(**arguments)
        return _from_plain(items) if is_plain else items

    item_type, *_ = get_args(type_hints(function).get("return")) or [None]
    if holds_dataclass(item_type):
        return lambda **arguments: _completed(start(**arguments))
    return start


async def _completed(items: Items) -> Items:
    async with aclosing(items):
        async for item in items:
            yield with_defaults(item)


def _from_plain(generator: Generator[Any, None, None]) -> Items:
    return _from_thread(generator) if HAS_THREADS else _from_loop(generator)


async def _from_loop(generator: Generator[Any, None, None]) -> Items:
    with closing(generator):
        for item in generator:
            yield item


async def _from_thread(generator: Generator[Any, None, None]) -> Items:
    """One thread runs it from start to end, since a SQLite cursor, say, cannot change threads."""
    loop = asyncio.get_running_loop()
    produced: asyncio.Queue[object] = asyncio.Queue()
    wants_more: SimpleQueue[bool] = SimpleQueue()

    def produce() -> None:
        with closing(generator):
            for item in generator:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(produced.put_nowait, item)
                if not wants_more.get():
                    return

    async def produce_all() -> BaseException | None:
        try:
            await in_thread(produce)
        except (Exception, SystemExit) as error:  # Out of a task, SystemExit would end the loop.
            return error
        finally:
            produced.put_nowait(_END)
        return None

    producing = asyncio.create_task(produce_all())
    try:
        while (item := await produced.get()) is not _END:
            yield item
            wants_more.put(True)
        if error := await producing:
            raise error
    finally:
        wants_more.put(False)
        producing.cancel()
