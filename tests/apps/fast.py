"""An ordinary FastAPI app that knows nothing of hostlatch."""

import asyncio
import gzip
import hashlib
import os
from contextlib import asynccontextmanager, contextmanager, suppress

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles

MEBIBYTE = bytes(range(256)) * 4096
state = {"sent": 0, "streams": 0, "uploads": [], "closed": None}


@contextmanager
def counted():
    state["streams"] += 1
    try:
        yield
    finally:
        state["streams"] -= 1


@asynccontextmanager
async def lifespan(app):
    print("app started", flush=True)
    yield {"greeting": "hello"}
    print("app stopped", flush=True)


app = FastAPI(lifespan=lifespan)
app.mount("/static", StaticFiles(directory=os.path.dirname(__file__)))


@app.get("/", response_class=HTMLResponse)
async def index():
    return "<h1>the app</h1>"


@app.get("/health")
async def health(request: Request):
    return {"greeting": request.state.greeting, "pid": os.getpid()}


@app.get("/state")
async def read_state():
    return state


@app.get("/events")
async def events(silent: bool = False):
    async def stream():
        with counted():
            if not silent:
                yield "data: first\n\n"
            await asyncio.Event().wait()

    return StreamingResponse(stream(), media_type="text/event-stream")


@app.get("/download")
async def download(mebibytes: int, sized: bool = False, crash: bool = False):
    async def stream():
        for _ in range(mebibytes):
            state["sent"] += 1
            yield MEBIBYTE
            await asyncio.sleep(0)
        if crash:
            await asyncio.sleep(0.3)
            os._exit(9)

    headers = {"content-length": str(mebibytes << 20)} if sized else {}
    return StreamingResponse(stream(), headers=headers)


@app.get("/whole")
async def whole(mebibytes: int):
    return Response(MEBIBYTE * mebibytes)


@app.put("/upload")
async def upload(request: Request):
    digest = hashlib.sha256()
    with counted():
        async for chunk in request.stream():
            digest.update(chunk)
    state["uploads"].append(digest.hexdigest())
    return digest.hexdigest()


@app.get("/file")
async def file():
    return FileResponse(__file__)


@app.get("/compressed")
async def compressed():
    return Response(gzip.compress(b"squeezed", mtime=0), headers={"content-encoding": "gzip"})


@app.get("/crash")
async def crash():
    os._exit(9)


@app.post("/reply")
async def reply(request: Request, status: int = 200):
    response = Response(status_code=status)
    response.raw_headers += [(k.encode(), v.encode("latin-1")) for k, v in await request.json()]
    return response


async def echo(scope, receive, send):
    request = Request(scope, receive)
    seen = {
        "method": request.method,
        "target": (scope["raw_path"] + b"?" + scope["query_string"]).decode(),
        "headers": request.headers.items(),
        "body": (await request.body()).decode(),
    }
    await JSONResponse(seen)(scope, receive, send)


app.mount("/echo", echo)


@app.websocket("/ws")
async def socket(websocket: WebSocket):
    offered = websocket.scope["subprotocols"]
    await websocket.accept(offered[-1] if offered else None)
    with suppress(WebSocketDisconnect):
        while (message := await websocket.receive())["type"] == "websocket.receive":
            match message.get("text"):
                case "close":
                    return await websocket.close(4321, "as you asked")
                case "headers":
                    await websocket.send_json(dict(websocket.headers))
                case "flood":
                    while True:
                        state["sent"] += 1
                        await websocket.send_bytes(MEBIBYTE)
                case "stall":
                    await asyncio.Event().wait()
                case _:
                    await websocket.send({**message, "type": "websocket.send"})
        state["closed"] = [message["code"], message.get("reason")]
