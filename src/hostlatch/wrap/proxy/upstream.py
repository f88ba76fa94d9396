"""One place where the tool may answer, and connections to it."""

import asyncio
import socket

import aiohttp

from hostlatch.wrap.child import Child

# Shorter than servers' own limits, so that they never close a connection as we reuse it.
_KEEP_ALIVE_SECONDS = 1.0
_MAX_HEADER_BYTES = 64 * 1024


class Upstream:
    """`address` is in the tool's namespace. None stands for its Unix socket."""

    def __init__(self, child: Child, address: tuple[str, int] | None) -> None:
        self._child = child
        self._address = address
        connector: aiohttp.BaseConnector
        if address is None:
            self.port = 80
            self.authority = "localhost"
            connector = aiohttp.UnixConnector(
                str(child.unix_socket), limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS
            )
        else:
            host, self.port = address
            self.authority = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
            connector = aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_KEEP_ALIVE_SECONDS,
                socket_factory=lambda _: self._new_socket(),
            )
        self.client = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
            timeout=aiohttp.ClientTimeout(),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def connect(self) -> socket.socket:
        opened = self._new_socket()
        try:
            opened.setblocking(False)
            target = self._address or str(self._child.unix_socket)
            await asyncio.get_running_loop().sock_connect(opened, target)
        except BaseException:
            opened.close()
            raise
        return opened

    def _new_socket(self) -> socket.socket:
        if self._address is None:
            return socket.socket(socket.AF_UNIX)
        return self._child.new_socket(
            socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET
        )
