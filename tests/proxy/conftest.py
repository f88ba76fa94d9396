"""The proxy in front of a tool that each test scripts, byte by byte."""

import asyncio
import socket
import threading
from contextlib import suppress

import pytest

from hostlatch.gate.paths import PublicPaths
from hostlatch.wrap.proxy.server import proxy_server
from tests.support.embedded import LOOPS, Embedded, read_until


class ScriptedTool:
    """`answer(connection, head)` runs for each request. It returns True to close the connection."""

    def __init__(self, answer):
        self.heads = []
        self.accepted = []
        self._answer = answer
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.authority = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    async def connect(self):
        connected = socket.create_connection(("127.0.0.1", self.port))
        connected.setblocking(False)
        await asyncio.sleep(0)
        return connected

    def close(self):
        for each in (self._listener, *self.accepted):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.accepted.append(connection)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        with connection, suppress(OSError):
            while connection.recv(1, socket.MSG_PEEK):
                self.heads.append(head := read_until(connection, b"\r\n\r\n"))
                if self._answer(connection, head):
                    return


@pytest.fixture
def scripted_tool(cleanup):
    def create(answer):
        """`answer` may also be the bytes of every reply."""
        tool = ScriptedTool(answer if callable(answer) else lambda to, _: to.sendall(answer))
        cleanup.callback(tool.close)
        return tool

    return create


@pytest.fixture(params=LOOPS.values(), ids=LOOPS)
def proxy_to(request, scripted_tool, cleanup):
    """By default with `keep_host`, so that the tool sees no request but the test's own."""

    def create(answer, *, keep_host=True):
        tool = scripted_tool(answer)

        def create_server(gate):
            return proxy_server(tool, gate, PublicPaths(()), keep_host=keep_host)

        proxy = cleanup.enter_context(Embedded(create_server, request.param))
        proxy.tool = tool
        return proxy

    return create
