"""hostlatch's server in a thread of the test's own process, and clients that show every byte."""

import asyncio
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPResponse

from websockets.sync.client import connect

from hostlatch import Gate
from hostlatch.credentials import MemoryCredentials
from hostlatch.credentials.signing import RECORD_KEY
from hostlatch.system.network import listening_socket, new_event_loop
from tests.support.contract import HANDSHAKE, raw_request

# Windows has no uvloop, so the server has to work on both.
LOOPS = {"usual loop": new_event_loop, "asyncio's loop": asyncio.new_event_loop}
UPGRADE = [f"{name}: {value}" for name, value in HANDSHAKE]


class Embedded:
    def __init__(self, create_server, new_loop=new_event_loop):
        self.gate = Gate("t", credentials=MemoryCredentials())
        self.server = create_server(self.gate)
        self._listener = listening_socket("127.0.0.1", 0)
        self.port = self._listener.getsockname()[1]
        self._clients = ExitStack()
        self._thread = threading.Thread(target=self._run, args=[new_loop], daemon=True)

    def __enter__(self):
        self._thread.start()
        self.sign_in_at("127.0.0.1")
        return self

    def sign_in_at(self, hostname):
        self.authority = f"{hostname}:{self.port}"
        target = f"/?token={self.gate.token}"
        exchange = raw_request(self.port, "GET", target, [("Host", self.authority)])
        self.cookie = exchange.headers["set-cookie"].partition(";")[0]

    def __exit__(self, *_):
        self._clients.close()
        self.stop()

    def _run(self, new_loop):
        with self._listener, asyncio.Runner(loop_factory=new_loop) as runner:
            self.loop = runner.get_loop()
            runner.run(self.server.serve([self._listener]))

    def stop(self):
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self.server.stop)
            self._thread.join(20)
        assert not self._thread.is_alive()

    @property
    def connection_count(self):
        return len(self.server.server_state.connections)

    def end_logins(self):
        self.gate.credentials.update_record(RECORD_KEY, lambda _: None)
        self.gate.reload()

    def head(self, line="GET /", *headers, version="1.1", signed_in=True):
        cookie = [f"Cookie: {self.cookie}"] if signed_in else []
        lines = [f"{line} HTTP/{version}", f"Host: {self.authority}", *cookie, *headers, "", ""]
        return "\r\n".join(lines).encode("latin-1")

    def connect(self, data=b""):
        client = socket.create_connection(("127.0.0.1", self.port), timeout=20)
        self._clients.enter_context(client).sendall(data)
        return client

    def ask(self, line="GET /", *headers, body=b"", **options):
        with self.connect(self.head(line, *headers, **options) + body) as client:
            return read_reply(client, line.split()[0])

    def websocket(self, path="/", headers=(), **options):
        headers = {"cookie": self.cookie, **dict(headers)}
        url = f"ws://{self.authority}{path}"
        opened = connect(url, additional_headers=headers, close_timeout=1, **options)
        return self._clients.enter_context(opened)


def read_reply(client, method="GET"):
    with HTTPResponse(client, method=method) as reply:
        reply.begin()
        reply.body = reply.read()
        return reply


def read_until(client, ending):
    received = b""
    while not received.endswith(ending):
        byte = client.recv(1)
        assert byte, received
        received += byte
    return received


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(1 << 20), b""))
