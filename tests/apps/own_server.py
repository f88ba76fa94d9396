"""The sample apps on servers that their author runs: `python own_server.py SERVER PORT`."""

import os
import sys

import uvicorn

import hostlatch

gate = hostlatch.Gate("own", home=os.environ["APP_HOME"], trusted_hosts=["devbox.test"])
PUBLIC = ["/health", "/static/*"]


def asgi_app():
    from fast import app

    app.add_middleware(hostlatch.asgi.protect, gate=gate, public=PUBLIC)
    return app


def wsgi_app():
    from flasky import app

    hostlatch.wsgi.protect(app, gate, public=PUBLIC)
    return app


if __name__ == "__main__":
    server, port, *workers = sys.argv[1], *map(int, sys.argv[2:])
    hostlatch.announce(gate, port, open_browser=False)
    if server == "uvicorn":
        uvicorn.run(
            "own_server:asgi_app",
            factory=True,
            port=port,
            workers=max([1, *workers]),
            timeout_graceful_shutdown=1,
        )
    else:
        wsgi_app().run(port=port)
