"""The socket behind a WSGI request. WSGI has no standard way to it, so each server has its own.

REMOTE_ADDR is no substitute: servers and middleware rewrite it from what the client says.
"""

import socket
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

_KEY = "hostlatch.socket"


def socket_of(environ: WSGIEnvironment, start_response: StartResponse) -> socket.socket | None:
    # Kept, since a second guard further in sees only our own `start_response`.
    if _KEY not in environ:
        environ[_KEY] = _find_socket(environ, start_response)
    found: socket.socket | None = environ[_KEY]
    return found


def _find_socket(environ: WSGIEnvironment, start_response: StartResponse) -> Any:
    if found := environ.get("werkzeug.socket") or environ.get("gunicorn.socket"):
        return found
    if "waitress.client_disconnected" in environ:
        return getattr(environ["waitress.client_disconnected"].__self__, "socket", None)
    if "eventlet.input" in environ:
        return environ["eventlet.input"].get_socket()
    # gevent's handler owns `start_response`. In wsgiref and Django's runserver, its helper does.
    owner = getattr(start_response, "__self__", None)
    handler = getattr(owner, "request_handler", None)
    return getattr(handler, "connection", None) or getattr(owner, "socket", None)
