import asyncio
import time

_SLICE_SECONDS = 0.001


class Pacer:
    """Makes a generator that never waits give way, or it would hold up the whole Host."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def step(self) -> None:
        if time.monotonic() - self._since > _SLICE_SECONDS:
            await asyncio.sleep(0)
            self._since = time.monotonic()
