"""What the proxy needs to know about the tool."""

import socket
from typing import Protocol


class Tool(Protocol):
    @property
    def authority(self) -> str:
        """What the tool expects in `Host`. It may change when the tool restarts."""

    @property
    def port(self) -> int: ...

    async def connect(self) -> socket.socket:
        """Return a socket whose other end is known to be the tool's, or raise OSError."""
