"""The Host: Python functions that a signed-in browser can call."""

from hostlatch.host.host import Host
from hostlatch.host.wire import RemoteError

__all__ = ["Host", "RemoteError"]
