"""What the gate adds to a signed-in request, beside Starlette's TrustedHost + Session."""

import asyncio
import base64
import gc
import json
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from itsdangerous import TimestampSigner
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from bench.browser import fetch_headers
from bench.report import COMPARISON, compare, print_head
from hostlatch import Gate, asgi, wsgi
from hostlatch.credentials.signing import load_secret
from hostlatch.gate.cookie import Claims, Signer, cookie_name

AUTHORITY = "127.0.0.1:3080"
REQUESTS = 100
ROUNDS = 301
_JSON = [(b"content-length", b"2"), (b"content-type", b"application/json")]

Cookie = Callable[[], str]


async def bare_asgi(scope: Any, receive: Any, send: Any) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": [*_JSON]})
    await send({"type": "http.response.body", "body": b"{}"})


def bare_wsgi(environ: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Length", "2"), ("Content-Type", "application/json")])
    return [b"{}"]


def our_cookies(gate: Gate) -> Iterator[str]:
    signer = Signer(load_secret(gate.credentials))
    issued = time.time_ns() // 1_000_000
    while issued := issued - 1:
        value = signer.sign(Claims(1, AUTHORITY, issued, issued + 86_400_000))
        yield f"{cookie_name(AUTHORITY).decode()}={value.decode()}"


async def time_asgi(app: Any, cookie: Cookie, addresses: Callable[[], dict[str, Any]]) -> float:
    # New bytes for each request, as from a server: none has its hash cached.
    scopes = [
        {
            "type": "http",
            "method": "GET",
            "scheme": "http",
            "path": "/api/status",
            "raw_path": b"/api/status",
            "query_string": b"",
            "headers": [
                (name.lower().encode(), value.encode())
                for name, value in fetch_headers(AUTHORITY, cookie()).items()
            ],
            **addresses(),
        }
        for _ in range(REQUESTS)
    ]

    async def send(message: Any) -> None:
        assert message.get("status", 200) == 200

    start = time.perf_counter()
    for scope in scopes:
        await app(scope, None, send)
    return (time.perf_counter() - start) / REQUESTS * 1e6


async def time_wsgi(app: Any, cookie: Cookie, connection: socket.socket) -> float:
    environs = [
        {"REQUEST_METHOD": "GET", "PATH_INFO": "/api/status", "RAW_URI": "/api/status"}
        | {"gunicorn.socket": connection, "wsgi.input": None}
        | {
            f"HTTP_{name.upper().replace('-', '_')}": value
            for name, value in fetch_headers(AUTHORITY, cookie()).items()
        }
        for _ in range(REQUESTS)
    ]

    def start_response(status: str, headers: Any) -> None:
        assert status == "200 OK"

    start = time.perf_counter()
    for environ in environs:
        app(environ, start_response)
    return (time.perf_counter() - start) / REQUESTS * 1e6


async def measure(gate: Gate, connection: socket.socket) -> dict[str, list[float]]:
    def new_connection() -> dict[str, Any]:
        return {"client": connection.getpeername(), "server": connection.getsockname()}

    fresh = our_cookies(gate)
    known = next(fresh)
    payload = base64.b64encode(json.dumps({"user": "owner"}).encode())
    session = f"session={TimestampSigner('secret').sign(payload).decode()}"
    peer = TrustedHostMiddleware(SessionMiddleware(bare_asgi, "secret"), ["127.0.0.1"])
    guarded_asgi, guarded_wsgi = asgi.protect(bare_asgi, gate), wsgi.protect(bare_wsgi, gate)
    kept_alive = partial(time_asgi, addresses=new_connection().copy)
    first_request = partial(time_asgi, addresses=new_connection)
    cases = {
        "Starlette": (kept_alive, bare_asgi, peer, lambda: session),
        "ASGI": (kept_alive, bare_asgi, guarded_asgi, lambda: known),
        "ASGI, a cookie not seen before": (kept_alive, bare_asgi, guarded_asgi, fresh.__next__),
        "ASGI, a connection's first request": (
            first_request,
            bare_asgi,
            guarded_asgi,
            lambda: known,
        ),
        "WSGI": (partial(time_wsgi, connection=connection), bare_wsgi, guarded_wsgi, lambda: known),
    }
    added: dict[str, list[float]] = {name: [] for name in cases}
    gc.disable()
    for _ in range(ROUNDS):
        for name, (timer, bare, guarded, cookie) in cases.items():
            added[name].append(await timer(guarded, cookie) - await timer(bare, cookie))
        gc.collect()
    gc.enable()
    return added


def main(scratch: Path) -> None:
    # A real connection, since the gate asks the kernel whose it is.
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        costs = asyncio.run(measure(Gate("bench", home=scratch), connection))
    peer = costs.pop("Starlette")
    print_head(*COMPARISON)
    for name, cost in costs.items():
        compare(name, cost, peer, " µs", 10 if name == "ASGI" else 0)
