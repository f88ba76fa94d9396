"""Where the server reports an app's errors. uvicorn's own loggers may belong to the app."""

import asyncio
import logging

# What the gate does on purpose to a reply whose login has ended, and what we say ourselves.
_NOT_WORTH_LOGGING = (
    "ASGI callable returned without completing response",
    "Application startup failed",
)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    cancelled = record.exc_info and record.exc_info[0] is asyncio.CancelledError
    return not cancelled and not str(record.msg).startswith(_NOT_WORTH_LOGGING)


logger = logging.getLogger("hostlatch.server")
logger.setLevel(logging.WARNING)
logger.addFilter(_is_worth_logging)
