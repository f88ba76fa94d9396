"""Threads for blocking handlers."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import ParamSpec, TypeVar

MAX_THREADS = 256

P = ParamSpec("P")
T = TypeVar("T")


class DaemonExecutor(Executor):
    """Unlike ThreadPoolExecutor, never lets a handler that is stuck hold up the process's exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._unstarted = threading.Semaphore(MAX_THREADS)

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put(partial(_settle, future, partial(function, *args, **kwargs)))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="hostlatch-worker", daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.release()


def _settle(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except StopIteration as error:
            # An asyncio future refuses this one and would then never finish.
            future.set_exception(RuntimeError("the handler raised StopIteration", error))
        except BaseException as error:
            future.set_exception(error)


executor = DaemonExecutor()


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    if sys.platform == "emscripten":  # Pyodide has no threads.
        return function(*args, **kwargs)
    job = partial(contextvars.copy_context().run, partial(function, *args, **kwargs))
    return await asyncio.get_running_loop().run_in_executor(executor, job)
