"""A Host with an endpoint of every kind."""

import asyncio
import hashlib
import threading
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, StreamingResponse

from hostlatch import Host, RemoteError

host = Host("tool", console=True)
state = {"ran": [], "yielded": 0, "open": 0}
released = threading.Event()


@dataclass
class Point:
    x: int
    y: int = 0


@dataclass
class Preferences:
    greeting: str = "hello"
    loud: bool = False
    sizes: list[int] = field(default_factory=list)


preferences = host.settings("tool", Preferences)


@host.remote("tool/state")
async def read_state():
    return state


@host.remote("tool/move")
def move(point: Point, steps: list[int] = [1]) -> Point:  # noqa: B006
    state["ran"].append("move")
    return Point(point.x + sum(steps), point.y)


@host.remote("tool/greet")
async def greet() -> str:
    return preferences().greeting


@host.remote("tool/knows")
def knows(ref: str, value: str) -> bool:
    return host.credential(ref) == value


@host.remote("tool/block")
def block() -> bool:
    state["open"] += 1
    return released.wait(600)


@host.remote("tool/release")
def release() -> None:
    released.set()


@host.remote("tool/reload")
def reload() -> None:
    host.reload()


@host.remote("tool/fail")
def fail(how: str):
    if how == "result":
        return object()
    raise {
        "politely": RemoteError("tool/no", "not today", {"retry": 1}),
        "bug": ValueError("internal detail"),
        "exit": SystemExit("internal detail"),
        "stop": StopIteration("internal detail"),
    }[how]


@host.stream("tool/count")
async def count(to: int = 0, size: int = 0, fail: bool = False):
    state["ran"].append("count")
    state["open"] += 1
    try:
        for number in range(to):
            state["yielded"] += 1
            yield "x" * size or number
        if fail:
            raise OSError("internal detail")
        if not to:
            await asyncio.Event().wait()
    finally:
        state["open"] -= 1


@host.proxy("tool.echo")
def echo(payload):
    state["ran"].append("echo")
    return payload


@host.channel("jobs")
async def jobs(endpoint, payload):
    state["ran"].append("jobs")
    return [endpoint, payload]


@host.route("/api/files/digest", methods=["PUT", "POST"], max_body_bytes=8 << 20)
async def digest(request):
    state["ran"].append("digest")
    found = hashlib.sha256()
    async for chunk in request.stream():
        found.update(chunk)
    return PlainTextResponse(found.hexdigest())


@host.route("/api/files/lines")
def lines(request):
    state["ran"].append("lines")
    if "bug" in request.query_params:
        raise ValueError("internal detail")
    if "deny" in request.query_params:
        raise HTTPException(403, "the handler says no")
    numbers = count(int(request.query_params.get("to", 3)))
    return StreamingResponse(f"{number}\n" async for number in numbers)
