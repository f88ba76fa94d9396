"""Keeps the launch URL's token out of the logs that servers write by default."""

import logging
import re
import sys
from collections.abc import MutableMapping
from functools import cache, wraps

_SERVER_LOGGERS = (
    "aiohttp.access",
    "django.channels.server",
    "django.server",
    "gunicorn.access",
    "gunicorn.error",
    "tornado.access",
    "tornado.general",
    "uvicorn.access",
    "uvicorn.error",
    "werkzeug",
)
# These write straight to a stream. Each is a module, a class in it, and the method that logs.
_LOG_WRITERS = (
    ("daphne.access", "AccessLogGenerator", "write_entry"),
    ("eventlet.wsgi", "LoggerFileWrapper", "info"),
    ("gevent.pywsgi", "WSGIHandler", "format_request"),
    ("wsgiref.simple_server", "WSGIRequestHandler", "log_message"),
)
_TOKEN_VALUE = re.compile(r"\b(token=)[\w%-]+")


def hide_tokens_in_server_logs() -> None:
    for name in _SERVER_LOGGERS:
        logging.getLogger(name).addFilter(_redact_record)
    for module, name, method in _LOG_WRITERS:
        if module in sys.modules:
            _redact_method(getattr(sys.modules[module], name), method)


@cache
def _redact_method(writer: type, name: str) -> None:
    method = getattr(writer, name)

    @wraps(method)
    def redacting(*arguments: object, **named: object) -> object:
        named = {key: _redact(value) for key, value in named.items()}
        return _redact(method(*map(_redact, arguments), **named))

    setattr(writer, name, redacting)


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
