"""Small loopback servers that stand in for other sites and providers."""

import socket
import threading
from contextlib import contextmanager, suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HTML = {"Content-Type": "text/html"}


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.port = server.server_address[1]
        server.origin = f"http://127.0.0.1:{server.port}"
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def mock_site(answer):
    """`answer(request)` returns (status, headers, body). The server records every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self)
            status, headers, body = answer(self)
            with suppress(OSError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *_):
            pass

    return serving(Handler)


def mock_provider():
    return mock_site(lambda _: (200, {}, '{"data": [{"id": "small-1"}, {"id": "<b>big</b>"}]}'))


def tcp_relay(target_port):
    """What `ssh -L` makes."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def handle(client, *_):
        with socket.create_connection(("127.0.0.1", target_port)) as target:
            threading.Thread(target=copy, args=(client, target), daemon=True).start()
            copy(target, client)

    return serving(handle)


async def hello(scope, receive, send):
    """The smallest ASGI app."""
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"hello"})


def other_site(url):
    """A page with links to `url`, and a redirect to it at /302."""

    def answer(request):
        if request.path == "/302":
            return 302, {"Location": url}, ""
        target = escape(url)
        links = f'<a id=same href="{target}">a</a> <a id=new target=_blank href="{target}">b</a>'
        return 200, HTML, f"{links} <a id=redirect href=/302>c</a>"

    return mock_site(answer)
