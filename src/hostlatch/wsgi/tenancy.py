"""One admitted WSGI request, until the server closes its response.

A thread cannot be cancelled. So when the login ends, the socket is shut down under it, which also
ends a paused download and a WebSocket. Besides, each read and each further piece asks the gate.
"""

import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from hostlatch.activation import Gate
from hostlatch.gate.grant import Grant
from hostlatch.messages.http import as_fields, as_text


class Tenancy:
    def __init__(
        self, gate: Gate, grant: Grant, connection: socket.socket | None, start: StartResponse
    ) -> None:
        self.grant = grant
        self._gate = gate
        self._connection = connection
        self._start = start

    def run(self, app: WSGIApplication, environ: WSGIEnvironment) -> Iterable[bytes]:
        if "wsgi.input" in environ:
            environ["wsgi.input"] = _Input(environ["wsgi.input"], self)
        self._gate.leases.hold(self)
        try:
            body = app(environ, self._start_response)
        except BaseException:
            self.release()
            raise
        return _Pieces(body, self) if isinstance(body, list | tuple) else _Stream(body, self)

    def require_login(self) -> None:
        if not self._gate.upholds(self.grant):
            # Servers take this for a dropped client: they cut the response off.
            raise ConnectionAbortedError("the login has ended")

    def end(self) -> None:
        if self._connection is not None:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def release(self) -> None:
        self._gate.leases.release(self)

    def _start_response(
        self, status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any
    ) -> Callable[[bytes], object]:
        added = self.grant.added_headers(as_fields(headers))
        headers = headers + as_text(added) if added else headers
        return partial(self._write, self._start(status, headers, *exc_info, **named))

    def _write(self, write: Callable[[bytes], object], piece: bytes) -> object:
        self.require_login()
        return write(piece)


class _Input:
    """The request's body. What arrives after the login has ended never reaches the app."""

    def __init__(self, stream: Any, tenancy: Tenancy) -> None:
        self._stream = stream
        self._tenancy = tenancy

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.readline, b"")

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._stream, name)
        is_read = name.startswith("read") and callable(member)
        return partial(self._read, member) if is_read else member

    def _read(self, read: Callable[..., object], *arguments: object, **named: object) -> object:
        result = read(*arguments, **named)
        self._tenancy.require_login()
        return result


class _Pieces(list[bytes]):
    """Still a list, from whose length servers work out Content-Length."""

    def __init__(self, body: Iterable[bytes], tenancy: Tenancy) -> None:
        super().__init__(body)
        self._body = body
        self._tenancy = tenancy

    def close(self) -> None:
        _close(self._body, self._tenancy)


class _Stream:
    """A class, as a generator that was never started would not pass `close` on."""

    def __init__(self, body: Iterable[bytes], tenancy: Tenancy) -> None:
        self._body = body
        self._tenancy = tenancy

    def __iter__(self) -> Iterator[bytes]:
        for count, piece in enumerate(self._body):
            if count:  # A reply in one piece gets out, as under ASGI.
                self._tenancy.require_login()
            yield piece
        self._tenancy.release()  # Test clients often forget to close.

    def close(self) -> None:
        _close(self._body, self._tenancy)


def _close(body: object, tenancy: Tenancy) -> None:
    tenancy.release()
    if hasattr(body, "close"):
        body.close()
