"""The server as a guest in someone else's process."""

import asyncio
import gc
import logging
import sys
import threading

import psutil
import pytest
import websockets.http11

from hostlatch import Gate
from hostlatch.asgi import protect
from hostlatch.credentials import MemoryCredentials
from hostlatch.errors import HostlatchError
from hostlatch.server.hooks import HOOKS
from hostlatch.server.server import Server
from hostlatch.server.wsgi_bridge import as_asgi
from hostlatch.threads import in_thread
from tests.apps.bare_asgi import echo
from tests.support.embedded import Embedded
from tests.support.processes import eventually


def hello(environ, start_response):
    start_response("200 OK", [])
    return [b"hello"]


def wsgi_server(gate):
    return Server(protect(as_asgi(hello), gate), gate)


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "hostlatch"}


@pytest.mark.skipif(sys.platform == "win32", reason="it counts POSIX descriptors")
def test_servers_side_by_side_leave_no_thread_or_descriptor():
    def run_two():
        with Embedded(wsgi_server) as one, Embedded(wsgi_server) as other:
            assert one.ask().body == other.ask().body == b"hello"
            idle = one.connect(one.head())
            assert idle.recv(1)
            one.stop()
            assert other.ask().body == b"hello"

    run_two()  # libuv keeps two descriptors for the whole process.
    threads, descriptors = workers(), psutil.Process().num_fds()
    for _ in range(10):
        run_two()
        assert workers() <= threads
    assert psutil.Process().num_fds() <= descriptors


def test_the_workers_of_someone_elses_loop_end_with_it():
    worker = asyncio.run(in_thread(threading.current_thread))
    eventually(lambda: gc.collect() >= 0 and not worker.is_alive())


def test_settings_of_the_whole_process_stay_as_they_were(serve):
    def settings():
        loggers = map(logging.getLogger, ["uvicorn.error", "uvicorn.access"])
        return [(each.level, each.propagate) for each in loggers], websockets.http11.MAX_LINE_LENGTH

    before = settings()
    serve(echo).websocket()
    assert settings() == before == ([(logging.NOTSET, True)] * 2, 8192)


def test_a_request_that_never_ends_does_not_hold_up_the_end(serve):
    began, ended = threading.Event(), threading.Event()

    async def stuck(scope, receive, send):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    server = serve(stuck)
    client = server.connect(server.head())
    assert began.wait(20)
    server.stop()
    assert (ended.is_set(), client.recv(1)) == (True, b"")


@pytest.mark.parametrize(
    ("owner", "name"), [(owner, name) for owner in HOOKS for name in HOOKS[owner]]
)
def test_start_up_fails_if_uvicorn_has_changed_a_hook(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda self, something_new: None)
    with pytest.raises(HostlatchError, match=rf"has changed {owner.__name__}\.{name}"):
        wsgi_server(Gate("t", credentials=MemoryCredentials()))


def test_start_up_fails_if_a_hook_is_gone(monkeypatch):
    monkeypatch.delattr("uvicorn.Server.on_tick")
    with pytest.raises(HostlatchError, match="install an earlier uvicorn"):
        wsgi_server(Gate("t", credentials=MemoryCredentials()))
