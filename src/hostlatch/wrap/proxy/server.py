"""The proxy on hostlatch's server."""

from functools import partial
from typing import Any

from hostlatch.activation import Gate
from hostlatch.gate.paths import PublicPaths
from hostlatch.messages.asgi import Receive, Scope, Send
from hostlatch.server.heads import RequestHead
from hostlatch.server.server import Server
from hostlatch.server.timing import TimedConnection
from hostlatch.wrap.proxy.batch import batched
from hostlatch.wrap.proxy.heap import keep_freed_memory
from hostlatch.wrap.proxy.relay import Relay
from hostlatch.wrap.proxy.route import Proxy
from hostlatch.wrap.proxy.tool import Tool
from hostlatch.wrap.proxy.tunnel import Tunnel


def proxy_server(tool: Tool, gate: Gate, paths: PublicPaths, *, keep_host: bool) -> Server:
    keep_freed_memory()
    proxy = Proxy(tool, gate, paths, keep_host=keep_host)
    return Server(partial(_lifespan, proxy), gate, connect=partial(_ProxyConnection, proxy))


class _ProxyConnection(TimedConnection):
    def __init__(self, proxy: Proxy, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._proxy = proxy

    def connection_made(self, transport: Any) -> None:
        super().connection_made(batched(transport, self._proxy.batch))

    def answer_next(self) -> None:
        batch = self._proxy.batch
        batch.add(batch.requests, super().answer_next)

    def create_cycle(self, head: RequestHead, keep_alive: bool) -> Relay:
        return Relay(self, head, keep_alive, self._proxy)

    def create_websocket(self, head: RequestHead) -> Tunnel:
        return Tunnel(self, head, False, self._proxy)


async def _lifespan(proxy: Proxy, scope: Scope, receive: Receive, send: Send) -> None:
    """The server's ASGI app. No request reaches it."""
    await receive()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    proxy.close()
    await send({"type": "lifespan.shutdown.complete"})
