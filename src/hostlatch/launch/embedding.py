"""`hostlatch.start()`: a server inside a program that has other things to do."""

import asyncio
import atexit
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, Self, Unpack

from hostlatch.errors import HostlatchError
from hostlatch.host import Host
from hostlatch.launch.options import Arguments
from hostlatch.launch.service import Service


def start(app: Callable[..., Any] | Host, **options: Unpack[Arguments]) -> "Running":
    """Serve as `serve` does, but in a thread of its own, and return once the port answers.

    It prints nothing and opens no browser, unless `output` or `open_browser` asks for that.
    A problem raises HostlatchError.
    """
    quiet: Arguments = {"open_browser": False, "output": "none"}
    return Running(Service(app, quiet | options))


class Running:
    """What `start` returns. The server stops at `close`, at the end of `with`, or at exit."""

    def __init__(self, service: Service) -> None:
        self._launch = service.launch
        self._ended: futures.Future[None] = futures.Future()
        self._ended.set_running_or_notify_cancel()  # So that no waiter can cancel it.
        self._thread = threading.Thread(
            target=self._run, args=[service], name="hostlatch-server", daemon=True
        )
        atexit.register(self.close)
        self._thread.start()
        try:
            futures.wait([self._launch.announced, self._ended], None, futures.FIRST_COMPLETED)
            if not self._launch.announced.done():
                self._ended.result()
                raise HostlatchError("The server was stopped before it had started.")
        except BaseException:
            self.close()
            raise

    @property
    def url(self) -> str:
        """The launch URL for a browser, on the private hostname. `revoke` changes it."""
        return self._launch.announcer.links().private

    @property
    def numeric_url(self) -> str:
        """The launch URL for scripts, which may not resolve `*.localhost`."""
        return self._launch.announcer.links().numeric

    @property
    def port(self) -> int:
        return self._launch.port

    def close(self) -> None:
        """Stop serving, and wait for the app to shut down, unless the app itself is asking."""
        self._launch.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join()
            atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._launch.stop()
        await asyncio.wait([asyncio.wrap_future(self._ended)])
        self.close()

    def _run(self, service: Service) -> None:
        try:
            service.run()
        except BaseException as error:
            self._ended.set_exception(error)
            if self._launch.announced.done():
                raise  # Nobody waits for it any more, so the thread reports it.
        else:
            self._ended.set_result(None)
