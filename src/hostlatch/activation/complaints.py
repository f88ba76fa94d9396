"""Says why a signed-in user was refused, without letting anyone flood the log."""

import logging
import time

QUIET_SECONDS = 10.0

logger = logging.getLogger("hostlatch")


class Complaints:
    def __init__(self) -> None:
        self._quiet_until = 0.0

    def log(self, cause: str) -> None:
        now = time.monotonic()
        if now >= self._quiet_until:
            self._quiet_until = now + QUIET_SECONDS
            logger.warning("hostlatch: refused a signed-in request with 403, because %s.", cause)
