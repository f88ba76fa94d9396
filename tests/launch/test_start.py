"""`hostlatch.start()`, inside this process."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

import hostlatch
from hostlatch import HostlatchError
from tests.support.processes import accepts, cli, eventually
from tests.support.servers import hello


def wsgi_hello(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"hello"]


def start(app=hello, **options):
    return hostlatch.start(app, **{"name": "tool", "port": 0} | options)


def read(running):
    return httpx.get(running.numeric_url, follow_redirects=True, verify=False).text


def test_it_answers_at_once_in_silence_and_leaves_signals_alone(capfd):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with start() as running:
        assert read(running) == "hello"
        assert httpx.get(f"http://127.0.0.1:{running.port}/").status_code == 401
        assert running.url.startswith("http://tool-")
        assert running.url.endswith(running.numeric_url.removeprefix("http://127.0.0.1"))
        assert running.url.partition("=")[2] not in repr(running)
        assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert not accepts(running.port)
    running.close()
    assert capfd.readouterr() == ("", "")


def test_it_prints_when_asked(capsys):
    with start(output="text") as running:
        assert capsys.readouterr().out.split()[:3] == ["Open", "tool:", running.url]
    with start(output="json") as running:
        assert json.loads(capsys.readouterr().out)["numericUrl"] == running.numeric_url


def test_two_run_side_by_side_with_logins_of_their_own():
    with start(name="one") as one, start(wsgi_hello, name="two") as two:
        assert (read(one), read(two)) == ("hello", "hello")
        assert httpx.get(one.numeric_url.replace(str(one.port), str(two.port))).status_code == 401
        one.close()
        assert read(two) == "hello"


def test_it_works_inside_a_running_loop_which_goes_on_while_it_closes():
    async def main():
        callers_loop = asyncio.get_running_loop()

        @asynccontextmanager
        async def lifespan(app):
            yield
            await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), callers_loop)
            )

        app = Starlette(routes=[Route("/", PlainTextResponse("hello"))], lifespan=lifespan)
        async with start(app) as running, httpx.AsyncClient(follow_redirects=True) as client:
            assert (await client.get(running.numeric_url)).text == "hello"
        assert not accepts(running.port)
        with pytest.raises(SystemExit, match=r"hostlatch\.start"):
            hostlatch.serve(hello, port=0)

    asyncio.run(main())


def test_it_outlives_the_thread_that_started_it():
    with ThreadPoolExecutor() as pool:
        running = pool.submit(start).result()
    with running:
        assert read(running) == "hello"


def test_the_app_can_close_its_own_server():
    async def quit_button(request):
        running.close()
        return PlainTextResponse("bye")

    with start(Starlette(routes=[Route("/", quit_button)])) as running:
        assert read(running) == "bye"
        eventually(lambda: not accepts(running.port))


def test_a_host_can_be_started_again():
    host = hostlatch.Host("tool")
    for _ in range(2):
        with start(host) as running:
            assert "<title>" in read(running)


async def fails_to_start(scope, receive, send):
    await receive()
    await send({"type": "lifespan.startup.failed", "message": "no database"})


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"app": fails_to_start}, "failed to start"),
        ({"app": {}}, "not an ASGI app"),
        ({"host": "0.0.0.0"}, "loopback"),
        ({"port": "80"}, "not a port"),
        ({"output": True}, "'text', 'json' or 'none'"),
    ],
)
def test_a_problem_is_raised_and_leaves_nothing(scratch, options, phrase):
    threads = threading.enumerate()
    with pytest.raises(HostlatchError, match=phrase):
        start(**options)
    assert (set(threading.enumerate()) - set(threads), list(scratch.glob("run/*"))) == (set(), [])


def test_a_taken_port_is_raised_by_start_and_by_serve_in_a_thread():
    with socket.create_server(("127.0.0.1", 0)) as taken, ThreadPoolExecutor() as pool:
        for call in (hostlatch.start, hostlatch.serve):
            with pytest.raises(HostlatchError, match="in use"):
                pool.submit(call, hello, port=taken.getsockname()[1]).result()


@pytest.mark.slow
def test_stop_ends_the_server_and_not_the_program():
    with start() as running:
        assert cli("stop", "tool").returncode == 0
        assert not accepts(running.port)
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(hostlatch.serve, hello, name="tool", port=0, open_browser=False)
        eventually(lambda: cli("stop", "tool").returncode == 0)
        assert serving.result(10) is None


@pytest.mark.slow
def test_a_program_that_never_closes_it_ends_and_shuts_the_app_down(spawn, scratch):
    code = (
        "import hostlatch\n"
        "async def app(scope, receive, send):\n"
        "    for step in ('startup', 'shutdown'):\n"
        "        await receive(); print(step); await send({'type': f'lifespan.{step}.complete'})\n"
        "hostlatch.start(app, port=0)"
    )
    program = spawn(sys.executable, "-c", code, wait=False)
    assert (program.wait(), program.output) == (0, "startup\nshutdown\n")
    assert list((scratch / "run").iterdir()) == []


@pytest.mark.slow
def test_200_rounds_leave_no_thread_descriptor_or_file(scratch):
    def one_round(number):
        with start([hello, wsgi_hello][number % 2]) as running:
            assert read(running) == "hello"

    def remains():
        new_threads = set(threading.enumerate()) - threads
        return new_threads, len(os.listdir("/dev/fd")), set(scratch.rglob("*"))

    threads = set(threading.enumerate())
    one_round(0)  # It makes the home, and the loop's library opens two descriptors for good.
    _, descriptors, files = remains()
    for number in range(200):
        one_round(number)
        assert remains() == (set(), descriptors, files)
