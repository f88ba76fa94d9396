"""What the control channel and the loop promise by Windows's own means."""

import _winapi
import asyncio
import socket
from pathlib import Path

import pytest

from hostlatch.system import channel, network
from hostlatch.system.windows import security


def pipe_of(endpoint):
    return rf"\\.\pipe\hostlatch-{Path(endpoint.address).stem}"


def test_the_pipe_admits_its_owner_alone():
    with channel.listening(bytes.upper):
        how = (_winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
        with security.closing(_winapi.CreateFile(pipe_of(channel.endpoints()[0]), *how)) as pipe:
            me = security.current_user()
            assert security.access_to(pipe) == security.Access(me, frozenset([me]))


def test_a_pipe_of_another_user_is_asked_nothing(monkeypatch):
    with channel.listening(bytes.upper), monkeypatch.context() as patch:
        (endpoint,) = channel.endpoints()
        patch.setattr(security, "current_user", lambda: "S-1-5-21-1-2-3-4")
        with pytest.raises(channel.GoneError):
            endpoint.ask(b"links", 10)


def test_a_failed_accept_does_not_close_the_listener(monkeypatch):
    failures, accept = [OSError(0, "reset", None, 64)] * 3, asyncio.IocpProactor.accept

    def failing_accept(proactor, listener):
        if failures:
            raise failures.pop()
        return accept(proactor, listener)

    async def main():
        listener = network.listening_socket("127.0.0.1", 0)
        async with await asyncio.start_server(lambda _, writer: writer.close(), sock=listener):
            with socket.create_connection(listener.getsockname(), 10) as client:
                assert await asyncio.to_thread(client.recv, 1) == b""

    monkeypatch.setattr(asyncio.IocpProactor, "accept", failing_accept)
    with asyncio.Runner(loop_factory=network.new_event_loop) as runner:
        runner.run(main())
    assert failures == []
