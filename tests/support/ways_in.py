"""Every way to put an app behind the gate."""

import sys

import pytest

from hostlatch.system import IS_WINDOWS
from tests.support.contract import TRUSTED_HOST
from tests.support.processes import BIN, accepts, eventually, free_port

FLAGS = ["--trusted-host", TRUSTED_HOST, "--public", "/health", "--public", "/static/*"]
UVICORN = [sys.executable, "-m", "uvicorn", "fast:app"]

RUN_WAYS = [] if IS_WINDOWS else ["run socket", "run guard", "run namespace"]
ASGI_WAYS = ["serve asgi", "uvicorn", *RUN_WAYS]
WSGI_WAYS = ["serve wsgi", "werkzeug", "waitress", *([] if IS_WINDOWS else ["gunicorn"])]
SOCKET_WAYS = [*ASGI_WAYS, "aiohttp", "tornado"]
EVERY_WAY = [*SOCKET_WAYS, *WSGI_WAYS]
LAUNCHED = ["serve asgi", "serve wsgi", *RUN_WAYS[:1]]
# These differ from the rest only in how they show their socket, or in what they log.
MORE_SERVERS = ["wsgiref", "gevent", "eventlet", "django", "daphne"]


@pytest.fixture
def start_way(launch, spawn, home):
    def start_way(way, *extra, address="127.0.0.1"):
        if way.startswith(("serve", "run")):
            return launch(*launched(way, *extra, *["--host", address] * (address == "::1")))
        port = free_port()
        env = {"APP_HOME": home, "PORT": port, "ADDRESS": address}
        if way == "gunicorn":
            command = [BIN / "gunicorn", "-c", "gunicorn_conf.py", *extra, "own_server:wsgi_app()"]
        else:
            script = "manage.py" if way in ("django", "daphne") else "own_server.py"
            command = [sys.executable, script, way, port, *extra]
        server = spawn(*command, env=env)
        eventually(lambda: accepts(port, address), 60)
        return server

    return start_way


def launched(way, *flags):
    return {
        "serve asgi": ["serve", "fast:app", *FLAGS, *flags],
        "serve wsgi": ["serve", "flasky:app", *FLAGS, *flags],
        "run socket": ["run", *FLAGS, *flags, "--", *UVICORN, "--uds", "{socket}"],
        "run guard": ["run", *FLAGS, *flags, "--", *UVICORN, "--port", "{port}"],
        "run namespace": ["run", "--namespace", *FLAGS, *flags, "--", *UVICORN, "--port", "{port}"],
    }[way]
