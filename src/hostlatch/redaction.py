"""Keeps the launch URL's token out of the logs that servers write by default."""

import logging
import re
from collections.abc import MutableMapping

_SERVER_LOGGERS = (
    "aiohttp.access",
    "django.channels.server",
    "django.server",
    "gunicorn.access",
    "gunicorn.error",
    "hypercorn.access",
    "tornado.access",
    "tornado.general",
    "uvicorn.access",
    "uvicorn.error",
    "werkzeug",
)
_TOKEN_VALUE = re.compile(r"\b(token=)[\w%-]+")


def hide_tokens_in_server_logs() -> None:
    for name in _SERVER_LOGGERS:
        logging.getLogger(name).addFilter(_redact_record)


def _redact_record(record: logging.LogRecord) -> bool:
    # Arguments keep their shape: uvicorn's formatter unpacks them, gunicorn's looks them up.
    if not record.args:
        record.msg = _redact(record.msg)
    elif isinstance(record.args, MutableMapping):
        record.args.update({key: _redact(value) for key, value in record.args.items()})
    elif isinstance(record.args, tuple):
        record.args = tuple(map(_redact, record.args))
    return True


def _redact(value: object) -> object:
    return _TOKEN_VALUE.sub(r"\1[hidden]", value) if isinstance(value, str) else value
