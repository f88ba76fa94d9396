"""The sample apps on servers that their author runs: `python own_server.py SERVER PORT`."""

import asyncio
import logging
import os
import socket
import sys
from contextlib import suppress

import hostlatch

gate = hostlatch.Gate("own", home=os.environ["APP_HOME"], trusted_hosts=["devbox.test"])
ADDRESS = os.environ.get("ADDRESS", "127.0.0.1")
FAMILY = socket.AF_INET6 if ":" in ADDRESS else socket.AF_INET
PUBLIC = ["/health", "/static/*"]


def asgi_app():
    from fast import app

    return hostlatch.asgi.protect(app, gate, public=PUBLIC)


def wsgi_app():
    from flasky import app

    return hostlatch.wsgi.protect(app, gate, public=PUBLIC)


def run_uvicorn(port, workers=1):
    import uvicorn

    options = {"factory": True, "workers": workers, "timeout_graceful_shutdown": 1}
    uvicorn.run("own_server:asgi_app", host=ADDRESS, port=port, **options)


def run_werkzeug(port):
    wsgi_app().run(ADDRESS, port)


def run_waitress(port):
    import waitress

    waitress.serve(wsgi_app(), sockets=[socket.create_server((ADDRESS, port), family=FAMILY)])


def run_wsgiref(port):
    from wsgiref.simple_server import WSGIServer, make_server

    WSGIServer.address_family = FAMILY
    make_server(ADDRESS, port, wsgi_app()).serve_forever()


def run_gevent(port):
    from gevent.pywsgi import WSGIServer

    WSGIServer((ADDRESS, port), wsgi_app()).serve_forever()


def run_eventlet(port):
    import eventlet.wsgi

    eventlet.wsgi.server(eventlet.listen((ADDRESS, port), FAMILY), wsgi_app())


def run_aiohttp(port):
    import aio
    from aiohttp import web

    from hostlatch.aiohttp import protect

    logging.basicConfig(level=logging.INFO)
    app = protect(web.Application(), gate, public=PUBLIC)
    aio.fill(app)
    web.run_app(app, host=ADDRESS, port=port, shutdown_timeout=0.2)


def run_tornado(port):
    import tornadoy
    from tornado.web import Application

    from hostlatch.tornado import protect

    async def main():
        app = protect(Application(), gate, public=PUBLIC)
        tornadoy.fill(app)
        app.listen(port, ADDRESS, xheaders=True)
        while True:  # On Windows, a loop that never wakes never notices Ctrl-C.
            await asyncio.sleep(0.2)

    logging.basicConfig(level=logging.INFO)
    with suppress(KeyboardInterrupt):
        asyncio.run(main())


def announce(port):
    if ADDRESS == "::1":  # `announce` is for servers on 127.0.0.1.
        print(f"http://[::1]:{port}/?token={gate.token}", flush=True)
        gate.hand_over(port)
    else:
        hostlatch.announce(gate, port, open_browser=False)


if __name__ == "__main__":
    server, *numbers = sys.argv[1], *map(int, sys.argv[2:])
    announce(numbers[0])
    globals()[f"run_{server}"](*numbers)
