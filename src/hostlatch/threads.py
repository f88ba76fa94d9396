"""Threads for blocking handlers. Each event loop has its own, which end with it.

Unlike ThreadPoolExecutor's, they never let a handler that is stuck hold up the process's exit.
"""

import asyncio
import contextvars
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import ParamSpec, TypeVar

from hostlatch.system import HAS_THREADS

MAX_THREADS = 256

P = ParamSpec("P")
T = TypeVar("T")


class _Workers:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)
        if not self._idle.acquire(blocking=False) and len(self.threads) < MAX_THREADS:
            self.threads.append(threading.Thread(target=self._work, name="hostlatch", daemon=True))
            self.threads[-1].start()

    def dismiss(self) -> None:
        for _ in self.threads:
            self._jobs.put(None)

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            job()
            del job  # It refers to its loop, which an idle thread must not keep alive.
            self._idle.release()


_workers = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Workers]()


def start(function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
    """Call `function`, which must not raise, in one of the running loop's threads."""
    loop = asyncio.get_running_loop()
    if (workers := _workers.get(loop)) is None:
        workers = _workers[loop] = _Workers()
        weakref.finalize(loop, workers.dismiss)
    workers.submit(partial(contextvars.copy_context().run, partial(function, *args, **kwargs)))


def dismiss_workers() -> list[threading.Thread]:
    """Return the running loop's threads, each of which now ends when its work is done."""
    workers = _workers.pop(asyncio.get_running_loop(), _Workers())
    workers.dismiss()
    return workers.threads


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    if not HAS_THREADS:
        return function(*args, **kwargs)
    future: Future[T] = Future()
    start(_settle, future, partial(function, *args, **kwargs))
    return await asyncio.wrap_future(future)


def _settle(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except StopIteration as error:
            # An asyncio future refuses this one and would then never finish.
            future.set_exception(RuntimeError("the handler raised StopIteration", error))
        except BaseException as error:
            future.set_exception(error)
