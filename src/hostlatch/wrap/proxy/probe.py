"""Requests that hostlatch makes of the tool on its own account."""

import asyncio
import socket
from enum import Enum, auto

from hostlatch.wrap.proxy.replies import ReplyParser, ToolHead

_MAX_PAGE_BYTES = 2 * 1024 * 1024
_READ_BYTES = 256 * 1024
_TLS_RECORDS = (b"\x15\x03", b"\x16\x03")


class Answer(Enum):
    PAGE = auto()  # HTML, or a redirect.
    OTHER_HTTP = auto()
    TLS = auto()
    NOT_HTTP = auto()
    CLOSED = auto()  # Without a byte. The tool may be starting, or speak TLS as Python's ssl does.


class Fetch:
    """One GET, on a connection of its own."""

    def __init__(self, connected: socket.socket, target: bytes, host: bytes) -> None:
        self._reply = ReplyParser("GET")
        self.first_bytes = b""
        self._socket = connected
        self._body = bytearray()
        self._request = (
            b"GET %s HTTP/1.1\r\nHost: %s\r\nAccept: text/html,*/*\r\nConnection: close\r\n\r\n"
        ) % (target, host)

    async def head(self) -> ToolHead:
        await asyncio.get_running_loop().sock_sendall(self._socket, self._request)
        while self._reply.head is None:
            await self._read()
        return self._reply.head

    async def body(self) -> bytes:
        while not self._reply.is_complete and len(self._body) < _MAX_PAGE_BYTES:
            await self._read()
        return bytes(self._body)

    async def _read(self) -> None:
        data = await asyncio.get_running_loop().sock_recv(self._socket, _READ_BYTES)
        self.first_bytes = self.first_bytes or data
        self._body += self._reply.feed(data)


async def probe(connected: socket.socket, authority: str) -> Answer:
    """Ask for `/`, and close the socket. This waits for as long as the tool takes."""
    with connected:
        fetch = Fetch(connected, b"/", authority.encode())
        try:
            head = await fetch.head()
            if head.status == 400 and b"HTTPS" in await fetch.body():  # Go's and nginx's.
                return Answer.TLS
        except OSError:
            if fetch.first_bytes.startswith(_TLS_RECORDS):
                return Answer.TLS
            return Answer.NOT_HTTP if fetch.first_bytes else Answer.CLOSED
    is_page = b"location" in dict(head.headers) or (head.status < 400 and head.is_page)
    return Answer.PAGE if is_page else Answer.OTHER_HTTP
