"""Stop signals that work even when an app blocks the event loop."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BLOCKED_LOOP_SECONDS = 3.0


class _Receiver:
    """A signal handler that any thread may call."""

    def __init__(self, handler: Callable[[int], None]) -> None:
        self._handler = handler
        self._loop = asyncio.get_running_loop()

    def __call__(self, number: int, _frame: object) -> None:
        watchdog = threading.Timer(_BLOCKED_LOOP_SECONDS, exit_at_once, [number])
        watchdog.daemon = True
        watchdog.start()
        self._loop.call_soon_threadsafe(watchdog.cancel)
        self._loop.call_soon_threadsafe(self._handler, number)


@contextmanager
def on_stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` in the loop. If the loop does not get to it, end the process on the spot."""
    received = _Receiver(handler)
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)  # Ctrl-Break.
    elif signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, received) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old or signal.SIG_DFL)


def stop_this_process() -> None:
    """Do what SIGTERM from outside does. Any thread may call this."""
    if isinstance(handler := signal.getsignal(signal.SIGTERM), _Receiver):
        handler(signal.SIGTERM, None)  # A signal would wait for a main thread that is stuck.
    elif sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)  # os.kill would skip the handler here.
    else:
        os.kill(os.getpid(), signal.SIGTERM)


def exit_at_once(number: int) -> None:
    os._exit(128 + number)
