"""The way to the tool, which is laid again when the tool moves to another address."""

import asyncio
from urllib.parse import urlsplit

from hostlatch.activation import Gate
from hostlatch.gate.paths import PublicPaths
from hostlatch.wrap.proxy.batch import Batch
from hostlatch.wrap.proxy.naming import Naming
from hostlatch.wrap.proxy.pool import Pool
from hostlatch.wrap.proxy.rewriting import OwnAddress
from hostlatch.wrap.proxy.tool import Tool


class Route:
    """All that holds for as long as the tool stays at one address."""

    def __init__(self, tool: Tool, batch: Batch, landing_path: str, *, keep_host: bool) -> None:
        self.authority = tool.authority
        self.pool = Pool(tool, batch)
        self.own = OwnAddress(tool.authority, tool.port)
        self.naming = Naming(self.own, keep_host=keep_host)
        first_page = urlsplit(landing_path).path.encode()  # Its query may be for one use only.
        self.choosing = asyncio.create_task(self.naming.choose(tool, first_page))


class Proxy:
    """What all requests share."""

    def __init__(self, tool: Tool, gate: Gate, paths: PublicPaths, *, keep_host: bool) -> None:
        self.gate = gate
        self.paths = paths
        self.batch = Batch()
        self._tool = tool
        self._keep_host = keep_host
        self._route: Route | None = None

    def route(self) -> Route:
        if self._route is None or self._route.authority != self._tool.authority:
            self.close()
            landing_path = self.gate.landing_path
            self._route = Route(self._tool, self.batch, landing_path, keep_host=self._keep_host)
        return self._route

    def close(self) -> None:
        if self._route is not None:
            self._route.choosing.cancel()
            self._route.pool.close()
