"""The connection behind a WSGI request: whose it is, and how to cut it.

A thread cannot be cancelled, and some servers go on sending after the app is done. So the lease
belongs to the connection, and when the login ends, the socket is shut down under whoever uses it.
"""

import socket
import weakref
from contextlib import suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from hostlatch.activation import Gate
from hostlatch.gate.grant import PUBLIC
from hostlatch.system.peers import user_of_socket

_SOCKET_KEY = "hostlatch.socket"


class Connection:
    grant = PUBLIC  # That of its latest request.

    def __init__(self, gate: Gate, own: socket.socket) -> None:
        self.user = user_of_socket(own)
        self._socket = weakref.ref(own, lambda _: gate.leases.release(self))
        gate.leases.hold(self)

    def end(self) -> None:
        if own := self._socket():
            with suppress(OSError):
                own.shutdown(socket.SHUT_RDWR)


class Connections:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._known: weakref.WeakKeyDictionary[object, Connection] = weakref.WeakKeyDictionary()

    def find(self, environ: WSGIEnvironment, start_response: StartResponse) -> Connection | None:
        # Kept, since a second guard further in sees only our own `start_response`.
        own = environ[_SOCKET_KEY] = environ.get(_SOCKET_KEY) or _socket_of(environ, start_response)
        if own is None:
            return None
        connection = self._known.get(own)
        if connection is None:
            connection = self._known[own] = Connection(self._gate, own)
        return connection


def _socket_of(environ: WSGIEnvironment, start_response: StartResponse) -> Any:
    """Each server has its own way. REMOTE_ADDR is none: it gets rewritten from what clients say."""
    if own := environ.get("werkzeug.socket") or environ.get("gunicorn.socket"):
        return own
    if "waitress.client_disconnected" in environ:
        return getattr(environ["waitress.client_disconnected"].__self__, "socket", None)
    if "eventlet.input" in environ:
        return environ["eventlet.input"].get_socket()
    # gevent's handler owns `start_response`. In wsgiref and Django's runserver, its helper does.
    owner = getattr(start_response, "__self__", None)
    handler = getattr(owner, "request_handler", None)
    return getattr(handler, "connection", None) or getattr(owner, "socket", None)
