"""WebSocket round trips, from a client that costs little beside the servers."""

import socket
import time
from contextlib import ExitStack

from websockets.frames import Frame, Opcode

from tests.support.contract import HANDSHAKE
from tests.support.embedded import read_until

_MESSAGE = Frame(Opcode.TEXT, b"x" * 100)
_SENT, _ECHOED = _MESSAGE.serialize(mask=True), _MESSAGE.serialize(mask=False)


def round_trips_per_second(authority: str, cookie: str, count: int, seconds: float = 0.5) -> float:
    """Each of `count` sockets has one message under way at a time."""
    with ExitStack() as cleanup:
        sockets = [cleanup.enter_context(_opened(authority, cookie)) for _ in range(count)]
        trips, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            for each in sockets:
                each.sendall(_SENT)
            for each in sockets:
                assert each.recv(len(_ECHOED), socket.MSG_WAITALL) == _ECHOED
            trips += count
        return trips / elapsed


def _opened(authority: str, cookie: str) -> socket.socket:
    address, _, port = authority.partition(":")
    opened = socket.create_connection((address, int(port)))
    fields = [("Host", authority), ("Cookie", cookie), *HANDSHAKE]
    lines = ["GET /echo HTTP/1.1", *(f"{name}: {value}" for name, value in fields), "", ""]
    opened.sendall("\r\n".join(lines).encode())
    assert read_until(opened, b"\r\n\r\n").startswith(b"HTTP/1.1 101")
    return opened
