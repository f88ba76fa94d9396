"""A gate's one thread."""

import threading
import weakref
from collections.abc import Callable

from hostlatch.activation.revocations import LOOK_EVERY_SECONDS
from hostlatch.system import HAS_THREADS


class Watch:
    """Calls the method `look` again and again, until it is stopped or the method's object goes."""

    def __init__(self, look: Callable[[], None]) -> None:
        self._look = weakref.WeakMethod(look)
        self._starting = threading.Lock()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if HAS_THREADS:
            with self._starting:
                if self._thread is None or not self._thread.is_alive():
                    self._stopped.clear()
                    self._thread = threading.Thread(target=self._run, name="hostlatch-gate")
                    self._thread.daemon = True
                    self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(LOOK_EVERY_SECONDS) and (look := self._look()):
            look()
            del look  # Or this thread would keep the gate alive.
