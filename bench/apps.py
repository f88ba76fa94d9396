"""The apps that the benchmarks serve."""

from collections.abc import AsyncIterator
from typing import Any

from flask import Flask
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from hostlatch import Host

# What Jupyter's /api/status holds.
STATUS = {
    "connections": 0,
    "kernels": 0,
    "last_activity": "2027-01-04T10:00:00.000000Z",
    "started": "2027-01-04T10:00:00.000000Z",
}
MEGABYTE = bytes(range(250)) * 4000


async def _status(request: Request) -> Response:
    return JSONResponse(STATUS)


async def _varied(request: Request) -> Response:
    number = int(request.query_params.get("number", 0))
    return Response(
        MEGABYTE[:number], headers={"ETag": f'"{number}"'}, media_type="text/javascript"
    )


async def _call(request: Request) -> Response:
    return JSONResponse({"result": {"ok": True, "value": await request.json()}})


async def _closing(request: Request) -> Response:
    return JSONResponse(STATUS, headers={"Connection": "close"})


async def _megabyte(request: Request) -> Response:
    return Response(MEGABYTE, media_type="application/octet-stream")


async def _echo(socket: WebSocket) -> None:
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)


starlette = Starlette(
    routes=[
        Route("/api/status", _status),
        Route("/varied", _varied),
        Route("/call", _call, methods=["POST"]),
        Route("/closing", _closing),
        Route("/megabyte", _megabyte),
        WebSocketRoute("/echo", _echo),
    ]
)

flask = Flask(__name__)
flask.get("/api/status")(lambda: STATUS)

host = Host("bench", console=True)


@host.stream("bench/items")
async def items(count: int, size: int) -> AsyncIterator[dict[str, Any]]:
    for number in range(count):
        yield {"number": number, "text": "x" * size}
