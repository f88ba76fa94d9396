import os
import signal
import sys

import httpx
import pytest

from tests.support.processes import APPS, assert_clear_error, cli

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("target", "phrase"),
    [
        ("fast", "MODULE:NAME"),
        ("fast.py:app", "main:app"),
        ("nope:app", "no module 'nope'"),
        ("nope.deeper:app", "no module 'nope.deeper'"),
        ("flasky:nope", "has no 'nope'"),
        ("flasky:state", "dict is not an ASGI app"),
        ("flasky:health", "factory"),
    ],
)
def test_a_bad_target_is_explained(target, phrase):
    assert_clear_error(cli("serve", target, "--port", 0, cwd=APPS), phrase)


@pytest.mark.parametrize("framework", ["aiohttp", "tornado"])
def test_an_app_that_needs_its_own_server_is_told_its_adapter(scratch, framework):
    (scratch / "app.py").write_text(
        f"from {framework}.web import Application\nclass Mine(Application): pass\napp = Mine()"
    )
    result = cli(
        "serve", "app:app", "--port", 0, cwd=scratch, env=os.environ | {"PYTHONWARNINGS": "ignore"}
    )
    assert_clear_error(result, f"hostlatch.{framework}.protect(app, gate)")
    assert "factory" not in result.stderr


def test_the_apps_own_import_error_keeps_its_traceback(scratch):
    (scratch / "broken.py").write_text("import a_missing_library")
    result = cli("serve", "broken:app", cwd=scratch)
    assert result.returncode == 1
    assert 'broken.py", line 1' in result.stderr
    assert "No module named 'a_missing_library'" in result.stderr


STARTUP = """
import asyncio
async def app(scope, receive, send):
    await receive()
    print("starting", flush=True)
    {}
"""


def test_an_app_that_fails_to_start_gets_no_url(scratch):
    failing = 'await send({"type": "lifespan.startup.failed", "message": "no database"})'
    (scratch / "app.py").write_text(STARTUP.format(failing))
    assert_clear_error(cli("serve", "app:app", "--port", 0, cwd=scratch), "no database", "failed")


def test_a_start_that_hangs_can_be_interrupted(launch, scratch):
    (scratch / "app.py").write_text(STARTUP.format("await asyncio.sleep(600)"))
    server = launch("serve", "app:app", cwd=scratch, wait=False)
    server.wait_for("starting")
    server.process.send_signal(signal.SIGINT)
    assert (server.wait(), server.output) == (0, "starting\n")


def test_an_app_that_blocks_the_loop_can_be_interrupted(launch, scratch):
    (scratch / "app.py").write_text(STARTUP.format("__import__('time').sleep(600)"))
    server = launch("serve", "app:app", cwd=scratch, wait=False)
    server.wait_for("starting")
    assert server.stop() == 128 + signal.SIGTERM


def test_a_second_signal_does_not_wait_for_the_apps_shutdown(launch, scratch):
    slow = 'await send({"type": "lifespan.startup.complete"}); await receive()\n'
    slow += '    print("stopping", flush=True); await asyncio.sleep(600)'
    (scratch / "app.py").write_text(STARTUP.format(slow))
    server = launch("serve", "app:app", cwd=scratch)
    server.process.terminate()
    server.wait_for("stopping")
    assert server.stop() == 128 + signal.SIGTERM


def test_a_stuck_wsgi_handler_blocks_neither_other_requests_nor_the_exit(launch):
    server = launch("serve", "flasky:app")
    for _ in range(12):
        with pytest.raises(httpx.ReadTimeout):
            server.client.get("/stuck", timeout=0.05)
    assert server.client.get("/state").json()["streams"] == 12
    assert server.stop() == 0


def test_serve_works_from_a_thread(spawn):
    code = (
        "import threading, fast, hostlatch\n"
        "options = dict(name='mytool', port=0, open_browser=False)\n"
        "thread = threading.Thread(target=hostlatch.serve, args=[fast.app], kwargs=options)\n"
        "thread.start(); thread.join()"
    )
    server = spawn(sys.executable, "-c", code)
    assert server.private_url.startswith("http://mytool-")
    assert server.client.get("/health").json()["greeting"] == "hello"
