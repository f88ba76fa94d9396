import asyncio
import errno
import socket

import pytest

from hostlatch.system import network

ADDRESSES = ["127.0.0.1", "::1"]


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("take", [network.listening_socket, network.held_socket])
def test_a_port_cannot_be_shared(take, address):
    with take(address, 0) as ours, socket.socket(ours.family) as theirs:
        port = ours.getsockname()[1]
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        with pytest.raises(OSError, match=r"in use|\b100(13|48)\b"):
            theirs.bind((address, port))
        with pytest.raises(OSError) as raised:  # noqa: PT011
            take(address, port)
        assert raised.value.errno == errno.EADDRINUSE


@pytest.mark.parametrize("take", [network.listening_socket, network.held_socket])
def test_a_port_can_be_taken_again_while_closed_connections_linger(take):
    with network.listening_socket("127.0.0.1", 0) as first:
        address = first.getsockname()
        with socket.create_connection(address) as client:
            first.accept()[0].close()
            assert client.recv(1) == b""
    with take(*address) as again:
        assert again.getsockname() == address


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_process_finds_its_own_listeners(address):
    with network.listening_socket(address, 0) as ours:
        port = ours.getsockname()[1]
        assert network.addresses_bound_here(port) == {address}
    assert network.addresses_bound_here(port) == set()


def test_the_loop_serves_more_sockets_than_select_can():
    async def main():
        def greet(_, writer):
            writer.write(b"x")
            writers.append(writer)

        writers = []
        listener = network.listening_socket("127.0.0.1", 0)
        async with await asyncio.start_server(greet, sock=listener):
            for _ in range(300):
                reader, writer = await asyncio.open_connection(*listener.getsockname())
                writers.append(writer)
                assert await reader.read(1) == b"x"
            for writer in writers:
                writer.close()

    assert network.allow_descriptors(1000) == 1000
    with asyncio.Runner(loop_factory=network.new_event_loop) as runner:
        runner.run(main())
