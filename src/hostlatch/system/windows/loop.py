"""asyncio's proactor loop, mended so that a client which resets its connection does no harm.

The selector loop would fail at 512 sockets, and cannot run an app's subprocesses.
"""

import asyncio
import socket
import sys
from typing import Any

assert sys.platform == "win32"

_RETRY_SECONDS = 0.001
# Where asyncio lets such a reset escape, to be logged with a traceback.
_NOISY_PLACES = ("IocpProactor.accept.", "._call_connection_lost(")


class Loop(asyncio.ProactorEventLoop):
    def __init__(self) -> None:
        super().__init__(_Proactor())

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        place = repr(context.get("future") or context.get("handle"))
        is_noise = any(each in place for each in _NOISY_PLACES)
        if not (is_noise and isinstance(context.get("exception"), OSError)):
            super().default_exception_handler(context)


class _Proactor(asyncio.IocpProactor):
    def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
        return asyncio.ensure_future(self._accept_next(listener))

    async def _accept_next(self, listener: socket.socket) -> Any:
        """After one failed accept, asyncio would close the listener and so give up the port."""
        while True:
            try:
                return await super().accept(listener)
            except OSError:
                if listener.fileno() == -1:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)
