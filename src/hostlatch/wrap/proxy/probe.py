"""Requests that hostlatch makes of the tool on its own account."""

import socket
from contextlib import closing
from enum import Enum, auto

from hostlatch.wrap.proxy.pool import ToolConnection
from hostlatch.wrap.proxy.replies import ReplyParser

_MAX_PAGE_BYTES = 2 * 1024 * 1024
_TLS_RECORDS = (b"\x15\x03", b"\x16\x03")


class Answer(Enum):
    PAGE = auto()  # HTML, or a redirect.
    OTHER_HTTP = auto()
    TLS = auto()
    NOT_HTTP = auto()
    CLOSED = auto()  # Without a byte. The tool may be starting, or speak TLS as Python's ssl does.


class Fetch:
    """One GET, on a connection of its own."""

    def __init__(self, connection: ToolConnection, target: bytes, host: bytes) -> None:
        self.reply = ReplyParser("GET")
        self.first_bytes = b""
        self._connection = connection
        self._body = bytearray()
        connection.write(
            b"GET %s HTTP/1.1\r\nHost: %s\r\nAccept: text/html,*/*\r\n" % (target, host),
            b"Connection: close\r\n\r\n",
        )

    async def head(self) -> dict[bytes, bytes]:
        while not self.reply.status:
            await self._read()
        return dict(self.reply.headers)

    async def body(self) -> bytes:
        while not self.reply.is_complete and len(self._body) < _MAX_PAGE_BYTES:
            await self._read()
        return bytes(self._body)

    async def _read(self) -> None:
        data = await self._connection.read()
        self.first_bytes = self.first_bytes or data
        self._body += self.reply.feed(data)


def is_html(headers: dict[bytes, bytes]) -> bool:
    return headers.get(b"content-type", b"").lower().startswith(b"text/html")


async def probe(connected: socket.socket, authority: str) -> Answer:
    """Ask for `/`, and close the socket. This waits for as long as the tool takes."""
    with closing(await ToolConnection.over(connected)) as connection:
        fetch = Fetch(connection, b"/", authority.encode())
        try:
            headers = await fetch.head()
            if fetch.reply.status == 400 and b"HTTPS" in await fetch.body():  # Go's and nginx's.
                return Answer.TLS
        except OSError:
            if fetch.first_bytes.startswith(_TLS_RECORDS):
                return Answer.TLS
            return Answer.NOT_HTTP if fetch.first_bytes else Answer.CLOSED
    is_page = b"location" in headers or (fetch.reply.status < 400 and is_html(headers))
    return Answer.PAGE if is_page else Answer.OTHER_HTTP
