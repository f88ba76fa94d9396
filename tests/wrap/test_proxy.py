import gzip
import hashlib
import json

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.contract import raw_request
from tests.support.processes import eventually, free_port
from tests.support.ways_in import UVICORN

pytestmark = pytest.mark.slow

MEBIBYTE = bytes(range(256)) * 4096


@pytest.fixture
def wrapped(launch):
    port = free_port()
    wrapped = launch("run", "--", *UVICORN, "--port", port, "--no-access-log")
    wrapped.tool_port = port
    return wrapped


def state(wrapped):
    return wrapped.client.get("/state").json()


def test_requests_arrive_as_they_were_sent(wrapped):
    signed_in = [("Host", wrapped.authority), ("Cookie", wrapped.cookie)]
    target = "/echo/a%2Fb/../%7e;x//c?q=%20+%zz&q=&token=own"
    own = [("x-many", "1"), ("x-many", "2"), ("x-text", "é".encode().decode("latin-1"))]
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"):
        seen = json.loads(raw_request(wrapped.port, method, target, signed_in + own, b"body").body)
        assert (seen["method"], seen["target"], seen["body"]) == (method, target, "body")
        assert [tuple(pair) for pair in seen["headers"][3:]] == [
            *own,
            ("content-type", "application/json"),
            ("content-length", "4"),
        ]


def test_the_tool_sees_its_own_address_and_none_of_our_credentials(wrapped):
    sent = {
        "cookie": f"a=1; {wrapped.cookie}; dsh-auth-{'x' * 43}=v1.other.port; b=2",
        "origin": wrapped.origin,
        "referer": f"{wrapped.origin}/page?token={wrapped.token}",
        "x-forwarded-for": "10.0.0.1",
        "forwarded": "host=evil.test",
        "connection": "x-hop",
        "x-hop": "1",
    }
    reply = wrapped.client.get(f"/echo/?token={wrapped.token}", headers=sent)
    with wrapped.socket("/ws", sent | {"connection": "Upgrade, x-hop"}) as socket:
        socket.send("headers")
        handshake = socket.recv(10)
    own = f"127.0.0.1:{wrapped.tool_port}"
    for text, seen in (
        (reply.text, dict(reply.json()["headers"])),
        (handshake, json.loads(handshake)),
    ):
        assert (seen["host"], seen["origin"]) == (own, f"http://{own}")
        assert seen["referer"].startswith(f"http://{own}/page")
        assert (seen["cookie"], seen["x-forwarded-host"]) == ("a=1; b=2", own)
        assert seen.keys().isdisjoint(["x-forwarded-for", "forwarded", "x-hop"])
        assert wrapped.token not in text


def test_keep_host_shows_the_browsers_address(launch):
    wrapped = launch("run", "--keep-host", "--", *UVICORN, "--uds", "{socket}")
    seen = dict(wrapped.client.get("/echo/", headers={"origin": wrapped.origin}).json()["headers"])
    assert (seen["host"], seen["origin"]) == (wrapped.authority, wrapped.origin)


def test_responses_arrive_as_they_were_sent(wrapped):
    client, port = wrapped.client, wrapped.tool_port
    cookies = [["set-cookie", "a=1; Domain=localhost; Path=/"], ["set-cookie", "b=\xe9"]]
    returned = client.post("/reply", json=cookies).headers.raw
    assert [value for name, value in returned if name == b"set-cookie"] == [
        b"a=1; Path=/",
        b"b=\xe9",
    ]
    client.cookies.clear()
    assert [name for name, _ in returned].count(b"date") == 1
    for location, expected in {
        f"http://127.0.0.1:{port}/a?b": f"{wrapped.origin}/a?b",
        f"http://localhost:{port}": wrapped.origin,
        f"http://localhost:{port}4/": None,
        f"https://example.test/?to=http://localhost:{port}/": None,
        "/relative": None,
    }.items():
        reply = client.post("/reply?status=302", json=[["location", location]])
        assert reply.headers["location"] == (expected or location)

    whole = client.get("/file")
    part = client.get("/file", headers={"range": "bytes=3-9"})
    assert (part.status_code, part.content) == (206, whole.content[3:10])
    assert client.head("/static/fast.py").headers["content-length"] == str(len(whole.content))
    unchanged = client.get("/static/fast.py", headers={"if-none-match": whole.headers["etag"]})
    assert unchanged.status_code == 304
    with client.stream("GET", "/compressed") as compressed:
        assert b"".join(compressed.iter_raw()) == gzip.compress(b"squeezed", mtime=0)


def test_websockets_keep_subprotocols_types_and_close_codes(wrapped):
    with wrapped.socket("/ws", subprotocols=["first", "last"], max_size=None) as socket:
        assert socket.subprotocol == "last"
        for message in ("é", "", b"", MEBIBYTE * 8):
            socket.send(message)
            assert socket.recv(10) == message
        socket.send("close")
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(10)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4321, "as you asked")
    with wrapped.socket("/ws") as socket:
        socket.close(4000, "from the client")
    eventually(lambda: state(wrapped)["closed"] == [4000, "from the client"])
    with pytest.raises(InvalidStatus, match="403"), wrapped.socket("/no-such-socket"):
        pass


def test_a_slow_side_holds_the_other_back(wrapped):
    plain = {"compression": None, "close_timeout": 0}
    with (
        wrapped.client.stream("GET", "/download?mebibytes=5000"),
        wrapped.socket("/ws", max_queue=1, max_size=None, **plain) as flooded,
        wrapped.socket("/ws", **plain) as stalled,
    ):
        flooded.send("flood")
        stalled.send("stall")
        stalled.socket.settimeout(1.5)
        with pytest.raises(ConnectionClosed):
            any(stalled.send(MEBIBYTE) for _ in range(200))
        assert state(wrapped)["sent"] < 100
    assert wrapped.peak_megabytes() < 100


def test_two_gigabytes_pass_each_way_in_little_memory(wrapped):
    expected, received = hashlib.sha256(), hashlib.sha256()
    for _ in range(2048):
        expected.update(MEBIBYTE)
    with wrapped.client.stream("GET", "/download?mebibytes=2048&sized=1") as download:
        for chunk in download.iter_raw():
            received.update(chunk)
    size = {"content-length": str(2048 << 20)}
    uploaded = wrapped.client.put("/upload", content=iter([MEBIBYTE] * 2048), headers=size).json()
    assert received.hexdigest() == uploaded == expected.hexdigest()
    assert wrapped.peak_megabytes() < 100


def test_a_crash_before_the_reply_is_a_502(wrapped):
    reply = wrapped.client.get("/crash")
    assert (reply.status_code, "crashed" in reply.text) == (502, True)
    assert wrapped.wait() == 9
    assert "ended with status 9" in wrapped.output
    assert "Traceback" not in wrapped.output


def test_a_crash_within_the_reply_cuts_it_off(wrapped):
    with wrapped.socket("/ws") as socket:
        with pytest.raises(httpx.TransportError):
            wrapped.client.get("/download?mebibytes=1&crash=1")
        with pytest.raises(ConnectionClosed, match=r"101[12]"):
            socket.recv(10)
    assert wrapped.wait() == 9
    assert "broke off" in wrapped.output
