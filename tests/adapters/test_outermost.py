"""Nothing that is added around an app after `protect` is open."""

import sys

import httpx
import pytest
from aiohttp import web
from flask import Flask
from flask_socketio import SocketIO
from werkzeug.debug import DebuggedApplication
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.test import Client

from hostlatch import Gate, HostlatchError, wsgi
from hostlatch.aiohttp import protect as protect_aiohttp
from tests.support.contract import raw_request
from tests.support.gates import KnownGate
from tests.support.processes import BIN, free_port

HANDSHAKE = "/socket.io/?EIO=4&transport=polling"


def in_place(app, gate):
    assert wsgi.protect(app, gate) is app


def on_wsgi_app(app, gate):
    app.wsgi_app = wsgi.protect(app.wsgi_app, gate)


def after_a_middleware(app, gate):
    inner = ProxyFix(app.wsgi_app)
    app.wsgi_app = lambda environ, start_response: inner(environ, start_response)
    on_wsgi_app(app, gate)


@pytest.mark.parametrize("protect", [in_place, on_wsgi_app, after_a_middleware])
def test_a_flask_extension_and_the_debugger_stay_behind_the_gate(protect):
    app, bystander, gate = Flask("app"), Flask("bystander"), KnownGate()
    protect(app, gate)
    SocketIO(app, async_mode="threading")
    debugged = Client(DebuggedApplication(app, evalex=True))
    for client, path in [(app.test_client(), HANDSHAKE), (debugged, "/console")]:
        assert client.get(path).status_code == 401
        client.get(f"/?token={gate.token}")
        assert client.get(path).status_code == 200
    assert isinstance(app, Flask)
    assert Client(DebuggedApplication(bystander, evalex=True)).get("/console").status_code == 200


DEBUGGED = """
import os, flask, hostlatch
app, gate = flask.Flask("t"), hostlatch.Gate("t")
hostlatch.wsgi.protect(app, gate)
hostlatch.announce(gate, int(os.environ["PORT"]), open_browser=False)
if __name__ == "__main__":
    app.run(port=int(os.environ["PORT"]), debug=True, static_files={"/files": "."})
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["app.run", "flask run"])
def test_flasks_own_server_in_debug_mode_opens_nothing(spawn, scratch, how):
    (scratch / "tool.py").write_text(DEBUGGED)
    port = free_port()
    flask_run = [BIN / "flask", "--app", "tool", "run", "--debug", "--port", port]
    command = flask_run if how == "flask run" else [sys.executable, "tool.py"]
    server = spawn(*command, cwd=scratch, env={"PORT": port})
    paths = ["/console", "/?__debugger__=yes&cmd=resource&f=style.css"]
    for path in paths + ["/files/tool.py"] * (how == "app.run"):
        assert httpx.get(server.origin + path, timeout=60).status_code == 401
        assert server.client.get(path).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("way", ["django", "daphne"])
def test_runserver_guards_its_static_files_and_logs_no_token(start_way, way):
    server = start_way(way)
    anonymous = raw_request(server.port, "GET", "/static/fast.py", [("Host", server.authority)])
    assert anonymous.status == 401
    assert server.client.get("/static/fast.py").status_code == 200
    server.wait_for(r"/\?token=\[hidden\]")
    assert server.output.count(server.token) == 2


@pytest.mark.slow
def test_the_daphne_command_logs_no_token(spawn, home):
    gate, port = Gate("own", home=home), free_port()
    gate.hand_over(port)
    server = spawn(BIN / "daphne", "-p", port, "manage:asgi", env={"APP_HOME": home}, wait=False)
    server.wait_for("Listening on")
    assert httpx.get(f"http://127.0.0.1:{port}/?token={gate.token}").status_code == 303
    server.stop()
    assert ("token=[hidden]" in server.output, gate.token in server.output) == (True, False)


def test_an_aiohttp_app_cannot_be_protected_and_then_mounted_unguarded():
    outer, before, after = web.Application(), web.Application(), web.Application()
    outer.add_subapp("/after", after)
    with pytest.raises(HostlatchError, match="outermost"):
        protect_aiohttp(after, KnownGate())
    outer.add_subapp("/before", protect_aiohttp(before, KnownGate()))
    with pytest.raises(HostlatchError, match="outermost"):
        web.run_app(outer, host="127.0.0.1", port=0, handle_signals=False)
