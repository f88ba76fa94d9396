"""The proxy, behind the gate, on hostlatch's server."""

from typing import Any

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import guard
from hostlatch.gate.paths import PublicPaths
from hostlatch.server.server import Server
from hostlatch.server.timing import TimedConnection
from hostlatch.wrap.proxy.forwarding import Proxy
from hostlatch.wrap.proxy.heap import keep_freed_memory
from hostlatch.wrap.proxy.tool import Tool
from hostlatch.wrap.proxy.tunnel import Tunnel


def proxy_server(tool: Tool, gate: Gate, paths: PublicPaths, *, keep_host: bool) -> Server:
    keep_freed_memory()
    proxy = Proxy(tool, gate, keep_host=keep_host)
    return Server(guard(proxy.handle, gate, paths), gate, connection_class=_ProxyConnection)


class _ProxyConnection(TimedConnection):
    def create_websocket(self, **cycle: Any) -> Tunnel:
        return Tunnel(**cycle)

    def connection_lost(self, exc: Exception | None) -> None:
        """Whatever the request waits for, its connection to the tool is released."""
        super().connection_lost(exc)
        if self.answering is not None:
            self.answering.task.cancel()
