"""Every way to put an app behind the gate."""

import sys

import pytest

from tests.support.contract import TRUSTED_HOST
from tests.support.processes import BIN, free_port

FLAGS = ["--trusted-host", TRUSTED_HOST, "--public", "/health", "--public", "/static/*"]
UVICORN = [sys.executable, "-m", "uvicorn", "fast:app"]
ASGI_WAYS = ["serve asgi", "uvicorn", "run socket", "run namespace"]
WSGI_WAYS = ["serve wsgi", "werkzeug", "gunicorn"]
LAUNCHED = ["serve asgi", "serve wsgi", "run socket"]


@pytest.fixture
def start_way(launch, spawn, home):
    def start_way(way, *extra):
        port = free_port()
        env = {"APP_HOME": home, "PORT": port}
        match way:
            case "serve asgi" | "serve wsgi":
                return launch(
                    "serve", "fast:app" if "asgi" in way else "flasky:app", *FLAGS, *extra
                )
            case "run socket":
                return launch("run", *FLAGS, *extra, "--", *UVICORN, "--uds", "{socket}")
            case "run namespace":
                return launch("run", *FLAGS, *extra, "--", *UVICORN, "--port", port)
            case "gunicorn":
                target = "own_server:wsgi_app()"
                return spawn(BIN / "gunicorn", "-c", "gunicorn_conf.py", *extra, target, env=env)
        return spawn(sys.executable, "own_server.py", way, port, *extra, env=env)

    return start_way
