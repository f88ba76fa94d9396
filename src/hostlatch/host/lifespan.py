"""Code that runs when the Host starts, and when it stops."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hostlatch.errors import HostlatchError
from hostlatch.host.wire import logger
from hostlatch.messages.asgi import Receive, Send

Hook = Callable[[], Awaitable[object]]


@dataclass
class Lifespan:
    on_start: list[Hook] = field(default_factory=list)
    on_stop: list[Hook] = field(default_factory=list)

    async def run(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            for start in self.on_start:
                await start()
        except (Exception, SystemExit) as error:
            unexpected = not isinstance(error, HostlatchError | SystemExit)
            logger.error("The Host's start failed: %s", error, exc_info=unexpected)
            return await send({"type": "lifespan.startup.failed"})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        for stop in reversed(self.on_stop):
            try:
                await stop()
            except (Exception, SystemExit):
                logger.exception("A function failed while the Host was stopping")
        return await send({"type": "lifespan.shutdown.complete"})
