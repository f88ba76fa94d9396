"""A cookie works only for the operating-system user who signed in with it."""

import os
import socket
import struct
import subprocess

import pytest

from hostlatch.system import peers
from tests.support.contract import raw_request
from tests.support.processes import eventually
from tests.support.servers import mock_site
from tests.support.users import SECOND, THIRD, connect_as, require_root
from tests.support.ways_in import EVERY_WAY, MORE_SERVERS, SOCKET_WAYS

ADDRESSES = ["127.0.0.1", "::1"]


class Visitor:
    def __init__(self, uid, address, server):
        self._uid, self._address, self._server = uid, address, server

    def connect(self):
        return connect_as(self._uid, self._address, self._server.port)

    def ask(self, target, *headers, method="GET"):
        headers = [("Host", self._server.authority), *headers]
        return raw_request(self.connect(), method, target, headers)

    def sign_in(self, *headers):
        answer = self.ask(f"/?token={self._server.token}", *headers)
        return ("Cookie", answer.headers["set-cookie"].partition(";")[0])


@pytest.mark.slow
@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("way", EVERY_WAY + MORE_SERVERS)
def test_three_users_each_sign_in_and_none_can_use_anothers_cookie(start_way, way, address):
    require_root()
    server = start_way(way, address=address)
    visitors = [Visitor(uid, address, server) for uid in (0, SECOND, THIRD)]
    cookies = [visitor.sign_in() for visitor in visitors]
    for visitor, own in zip(visitors, cookies, strict=True):
        assert visitor.ask("/state").status == 401
        for cookie in cookies:
            assert visitor.ask("/state", cookie).status == (200 if cookie is own else 401)
            if way in SOCKET_WAYS:
                status = visitor.ask("/ws", cookie, method="WEBSOCKET").status
                assert status == (101 if cookie is own else 401)

    # The thief names a connection of the owner's, for a server that believes such headers.
    with visitors[0].connect() as owners:
        port = owners.getsockname()[1]
        named = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        claims = [("X-Forwarded-For", named), ("X-Forwarded-Port", port), ("X-Real-IP", address)]
        if way == "wsgiref":
            owners.sendall(b"GET / HTTP/1.0\r\n\r\n")  # It serves one connection at a time.
        assert visitors[1].ask("/state", cookies[0], *claims).status == 401
    assert visitors[1].ask("/state", visitors[1].sign_in(*claims), *claims).status == 200
    server.stop()
    assert server.output.count(server.token) <= 2, "the token is in the announcement alone"


@pytest.mark.slow
def test_a_cookie_caught_while_the_host_was_stopped_is_useless(launch):
    require_root()
    first = launch()
    with mock_site(lambda _: (200, {}, "")) as squatter:
        first.client.get(squatter.origin)
    caught = squatter.requests[0].headers["cookie"]
    first.stop()
    web = launch("web", "--port", first.port)

    def curl_as(uid):
        command = ["curl", "-q", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-b", caught]
        return subprocess.check_output([*command, web.origin], user=uid, cwd="/", text=True)

    assert (curl_as(SECOND), curl_as(0)) == ("401", "200")


@pytest.fixture(params=ADDRESSES)
def pair(request, cleanup):
    """Connect to a listener of our own, and return both ends."""
    family = socket.AF_INET6 if ":" in request.param else socket.AF_INET
    listener = cleanup.enter_context(socket.create_server((request.param, 0), family=family))

    def pair(uid=None, **options):
        uid = os.geteuid() if uid is None else uid
        client = connect_as(uid, *listener.getsockname()[:2], **options)
        return cleanup.enter_context(client), cleanup.enter_context(listener.accept()[0])

    return pair


def test_an_open_or_half_closed_socket_is_its_users(pair):
    client, ours = pair()
    assert peers.user_of_socket(ours) == "owner"
    client.shutdown(socket.SHUT_WR)
    assert ours.recv(1) == b""
    assert peers.user_of_socket(ours) == "owner"
    assert peers.user_of_socket(pair(SECOND)[1]) == SECOND


def test_a_socket_that_is_bound_to_lo_is_found(pair):
    def bind_to_lo(client):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")

    assert peers.user_of_socket(pair(prepare=bind_to_lo)[1]) == "owner"


@pytest.mark.parametrize("reset", [False, True])
def test_a_socket_that_was_closed_or_reset_is_nobodys(pair, reset):
    client, ours = pair(SECOND)
    addresses = ours.getpeername(), ours.getsockname()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
    client.close()
    eventually(lambda: peers.user_at(*addresses) != SECOND)
    assert (peers.user_at(*addresses), peers.user_of_socket(ours)) == ("unknown", "unknown")


def test_the_owners_listener_does_not_vouch_for_a_connection_from_its_port(pair):
    listening = pair()[1].getsockname()
    assert peers.user_at(listening, (listening[0], 1)) == "unknown"
    assert peers.user_at(listening, (listening[0], 0)) == "unknown"


def test_an_ipv4_client_of_an_ipv6_socket_is_found():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        connect_as(os.geteuid(), "::ffff:127.0.0.1", listener.getsockname()[1]) as client,
    ):
        assert peers.user_at(client.getsockname(), client.getpeername()) == "owner"


@pytest.mark.parametrize(
    "client", [None, "", ("testclient", 50000), ("127.0.0.1", None), ("::1", 1), ("127.0.0.1", -1)]
)
def test_an_address_that_names_no_connection_is_unknown(client):
    assert peers.user_at(client, ("127.0.0.1", 2)) == "unknown"
