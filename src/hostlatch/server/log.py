"""Where the server reports an app's errors. uvicorn's own loggers may belong to the app."""

import logging


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Application startup failed")  # We say that ourselves.


logger = logging.getLogger("hostlatch.server")
logger.setLevel(logging.WARNING)
logger.addFilter(_is_worth_logging)
