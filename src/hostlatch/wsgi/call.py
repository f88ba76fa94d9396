"""One admitted WSGI request. Each read, and each further piece of its response, asks the gate."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from hostlatch.activation import Gate
from hostlatch.gate.grant import Grant
from hostlatch.messages.http import as_fields, as_text


class Call:
    def __init__(self, gate: Gate, grant: Grant, start: StartResponse) -> None:
        self._gate = gate
        self._grant = grant
        self._start = start

    def run(self, app: WSGIApplication, environ: WSGIEnvironment) -> Iterable[bytes]:
        if "wsgi.input" in environ:
            environ["wsgi.input"] = _Input(environ["wsgi.input"], self)
        body = app(environ, self._start_response)
        # A list stays one, as servers work out Content-Length from it.
        return body if isinstance(body, list | tuple) else _Stream(body, self)

    def require_login(self) -> None:
        if not self._gate.upholds(self._grant):
            # Servers take this for a dropped client: they cut the response off.
            raise ConnectionAbortedError("the login has ended")

    def _start_response(
        self, status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any
    ) -> Callable[[bytes], object]:
        added = self._grant.added_headers(as_fields(headers))
        headers = headers + as_text(added) if added else headers
        return partial(self._write, self._start(status, headers, *exc_info, **named))

    def _write(self, write: Callable[[bytes], object], piece: bytes) -> object:
        self.require_login()
        return write(piece)


class _Input:
    """The request's body. What arrives after the login has ended never reaches the app."""

    def __init__(self, stream: Any, call: Call) -> None:
        self._stream = stream
        self._call = call

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.readline, b"")

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._stream, name)
        is_read = name.startswith("read") and callable(member)
        return partial(self._read, member) if is_read else member

    def _read(self, read: Callable[..., object], *arguments: object, **named: object) -> object:
        result = read(*arguments, **named)
        self._call.require_login()
        return result


class _Stream:
    """A class, as a generator that was never started would not pass `close` on."""

    def __init__(self, body: Iterable[bytes], call: Call) -> None:
        self._body = body
        self._call = call

    def __iter__(self) -> Iterator[bytes]:
        for count, piece in enumerate(self._body):
            if count:  # A reply in one piece gets out, as under ASGI.
                self._call.require_login()
            yield piece

    def close(self) -> None:
        if hasattr(self._body, "close"):
            self._body.close()
