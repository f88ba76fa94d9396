"""Each adapter on its usual server, beside the same app and server with no login."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import hostlatch
from bench.apps import STATUS, flask, starlette
from bench.report import COMPARISON, print_head
from bench.servers import started
from bench.wrk import Load, race
from tests.support.processes import free_port

SERVERS = {
    "asgi": "ASGI, on uvicorn",
    "wsgi": "WSGI, on gunicorn",
    "aiohttp": "aiohttp",
    "tornado": "Tornado",
}


def main(scratch: Path) -> None:
    print_head(*COMPARISON)
    for adapter, measure in SERVERS.items():
        command, port = [sys.executable, "-m", "bench.adapters", adapter], free_port()
        with (
            started([*command, port], port) as bare,
            started([*command, free_port(), scratch]) as ours,
        ):
            load = Load(ours.authority, "/api/status", ours.cookie)
            race(measure, load, replace(load, authority=bare.authority))


def _serve(adapter: str, port: int, home: str | None) -> None:
    def prepared(app: Any) -> Any:
        if home is None:
            return app
        gate = hostlatch.Gate("bench", home=home)
        hostlatch.announce(gate, port, open_browser=False)
        return getattr(hostlatch, adapter).protect(app, gate)

    if adapter == "asgi":
        import uvicorn

        uvicorn.run(prepared(starlette), port=port, access_log=False)
    elif adapter == "wsgi":
        _serve_gunicorn(prepared(flask), port)
    elif adapter == "aiohttp":
        _serve_aiohttp(prepared, port)
    else:
        asyncio.run(_serve_tornado(prepared, port))


def _serve_gunicorn(app: Any, port: int) -> None:
    from gunicorn.app.base import BaseApplication

    class Gunicorn(BaseApplication):
        def load_config(self) -> None:
            self.cfg.set("bind", f"127.0.0.1:{port}")
            self.cfg.set("threads", 4)

        def load(self) -> Any:
            return app

    Gunicorn().run()


def _serve_aiohttp(prepared: Any, port: int) -> None:
    from aiohttp import web

    async def status(request: web.Request) -> web.Response:
        return web.json_response(STATUS)

    app = web.Application()
    app.router.add_get("/api/status", status)
    web.run_app(prepared(app), host="127.0.0.1", port=port, access_log=None)


async def _serve_tornado(prepared: Any, port: int) -> None:
    from tornado.web import Application, RequestHandler

    class Status(RequestHandler):
        def get(self) -> None:
            self.write(STATUS)

    prepared(Application([("/api/status", Status)])).listen(port, "127.0.0.1")
    await asyncio.Event().wait()


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), sys.argv[3] if sys.argv[3:] else None)
