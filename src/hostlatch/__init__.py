"""Launch-token login for local web tools."""

from importlib import import_module
from typing import TYPE_CHECKING

from hostlatch.errors import HostlatchError

if TYPE_CHECKING:
    from hostlatch import aiohttp as aiohttp
    from hostlatch import asgi, wsgi
    from hostlatch import tornado as tornado
    from hostlatch.activation import Gate
    from hostlatch.host import Host, RemoteError
    from hostlatch.launch.embedding import Running, start
    from hostlatch.launch.own_server import announce
    from hostlatch.launch.serving import serve

__all__ = [
    "Gate",
    "Host",
    "HostlatchError",
    "RemoteError",
    "Running",
    "announce",
    "asgi",
    "serve",
    "start",
    "wsgi",
]
__version__ = "0.1.0"

# Loaded on first use, so that importing the package loads no server.
_MODULE_OF = {
    "Gate": "activation",
    "Host": "host",
    "RemoteError": "host",
    "Running": "launch.embedding",
    "announce": "launch.own_server",
    "serve": "launch.serving",
    "start": "launch.embedding",
}
# Two of these need their framework, so `import *` leaves them out.
_ADAPTERS = ("aiohttp", "asgi", "tornado", "wsgi")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULE_OF:
            return getattr(import_module(f"hostlatch.{_MODULE_OF[name]}"), name)
        if name in _ADAPTERS:
            return import_module(f"hostlatch.{name}")
        raise AttributeError(f"module 'hostlatch' has no attribute {name!r}")
