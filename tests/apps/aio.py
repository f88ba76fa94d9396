"""An ordinary aiohttp app, with the same endpoints as fast.py."""

import asyncio
import hashlib
import os

from aiohttp import web

MEBIBYTE = bytes(range(256)) * 4096
state = {"streams": 0, "uploads": []}
routes = web.RouteTableDef()
routes.static("/static", os.path.dirname(__file__))


@routes.get("/")
async def index(request):
    script = """const socket = new WebSocket(`ws://${location.host}/ws`);
    socket.onopen = () => socket.send("echoed");
    socket.onmessage = socket.onclose = (event) => document.body.append(event.data ?? event.code)"""
    return web.Response(text=f"<h1>the app</h1><script>{script}</script>", content_type="text/html")


@routes.get("/health")
async def health(request):
    return web.json_response({"pid": os.getpid()})


@routes.get("/state")
async def read_state(request):
    return web.json_response(state)


@routes.get("/events")
async def events(request):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    state["streams"] += 1
    try:
        await response.write(b"data: first\n\n")
        await asyncio.Event().wait()
    finally:
        state["streams"] -= 1


@routes.get("/download")
async def download(request):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(int(request.query["mebibytes"])):
        await response.write(MEBIBYTE)
    return response


@routes.get("/whole")
async def whole(request):
    return web.Response(body=MEBIBYTE * int(request.query["mebibytes"]))


@routes.put("/upload")
async def upload(request):
    digest = hashlib.sha256()
    async for chunk in request.content.iter_any():
        digest.update(chunk)
    state["uploads"].append(digest.hexdigest())
    return web.json_response(digest.hexdigest())


@routes.post("/reply")
async def reply(request):
    return web.Response(headers=[tuple(pair) for pair in await request.json()])


@routes.get("/ws")
async def socket(request):
    websocket = web.WebSocketResponse()
    await websocket.prepare(request)
    async for message in websocket:
        await websocket.send_str(message.data)
    return websocket


async def echo(request):
    headers = [[name.lower(), value] for name, value in request.headers.items()]
    return web.json_response({"target": request.path_qs, "headers": headers})


def fill(app):
    """Called after `protect`, which must cover what is added later."""
    app.add_routes(routes)
    part = web.Application()
    part.router.add_get("/{rest:.*}", echo)
    app.add_subapp("/echo", part)
