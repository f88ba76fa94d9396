"""Against the original, on one shared home."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from hostlatch.credentials.file import FileCredentials
from tests.support.contract import ADMITTED, cases, raw_request, secret_in
from tests.support.mux import next_frame
from tests.support.processes import dsh_command, envelope, eventually

pytestmark = pytest.mark.slow

AWKWARD = ["no", "0123", "1e3", "null", "2024-01-01", "1_000", "a: b #c", " é\n🔑 "]


@pytest.fixture
def start_dsh(spawn, home, cleanup):
    def start_dsh():
        dsh = spawn(*dsh_command(home), "--trusted-host", "devbox.test")
        for child in psutil.Process(dsh.pid).children(recursive=True):
            cleanup.callback(child.kill)
        return dsh

    return start_dsh


@pytest.mark.parametrize("first", ["dsh", "hostlatch"])
def test_each_accepts_the_others_file_and_cookies(start_dsh, launch, first):
    servers = [start() for start in (start_dsh, launch)[:: 1 if first == "dsh" else -1]]
    for issuer, other in (servers, servers[::-1]):
        headers = {"host": issuer.authority, "cookie": issuer.cookie}
        assert httpx.get(other.origin, headers=headers).status_code == 200


def test_concurrent_writes_lose_nothing_and_values_survive_both_writers(start_dsh, launch, home):
    dsh, web = start_dsh(), launch()
    web.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": 31})
    writes = {
        f"{name}_{number}": (server, AWKWARD[number % len(AWKWARD)])
        for number in range(40)
        for name, server in (("DSH", dsh), ("WEB", web))
    }
    assert dsh.client is not web.client
    with ThreadPoolExecutor(6) as pool:
        for done in [
            pool.submit(server.call, "credentials/set", ref=ref, value=value)
            for ref, (server, value) in writes.items()
        ]:
            done.result()
    assert FileCredentials(home).refs() == {ref: value for ref, (_, value) in writes.items()}

    for ref in writes:
        web.call("credentials/unset", ref=ref)
    assert start_dsh().call("credentials/describe", refs=["WEB_0"])["WEB_0"]["configured"] is False
    web.call("credentials/set", ref="LAST", value="1e3")
    eventually(lambda: dsh.call("credentials/describe", refs=["LAST"])["LAST"]["configured"])


def without_wording(message):
    """Messages and their details are each implementation's own."""
    error = message.get("result", message).get("error")
    if error:
        error.update(message=type(error["message"]), details=type(error["details"]))
    return message


def test_the_same_requests_get_the_same_answers(start_dsh, launch, home):
    dsh, web = start_dsh(), launch("web", "--trusted-host", "devbox.test")
    describe = "credentials/describe"
    calls = [
        (describe, {"args": {"refs": ["HOME", "NOPE"]}}),
        ("credentials/set", {"args": {"ref": "A", "value": "b"}}),
        (describe, {"args": {"refs": ["A"]}}),
        ("credentials/unset", {"args": {"ref": "A"}}),
        ("credentials/set", {"args": {"ref": "A", "value": ""}}),
        ("settings/update", {"args": {"ns": "nope", "patch": {}}}),
        ("no/such", {"args": {}}),
    ]
    calls += [(describe, {"args": args}) for args in ({}, [], {"refs": 1}, {"refs": ["a b"]})]
    calls += [(describe, {"args": {"refs": [], "x": 1}}), (describe, {}), (describe, None)]
    posts = [(endpoint, json.dumps(envelope(endpoint, payload))) for endpoint, payload in calls]
    posts += [(describe, body) for body in ("", "x", "[]", "{}", '{"rpcId": "7"}', '{"rpcId": 7}')]
    posts += [(describe, json.dumps(envelope("other/method", {})))]
    opening = {"type": "open", "streamId": "a", "endpoint": "no/such", "payload": {"args": {}}}
    changes = [
        {},
        {"endpoint": describe, "payload": calls[0][1]},
        {"streamId": 1},
        {"streamId": ""},
        {"x": 1},
        {"type": "x"},
    ]
    frames = [b"x", "x", *(json.dumps(opening | change) for change in changes)]

    def answers(server):
        for endpoint, body in posts:
            for kind in ("application/json; charset=utf-8", "text/plain"):
                reply = server.client.post(
                    f"/api/{endpoint}", content=body, headers={"content-type": kind}
                )
                yield body, reply.status_code
                yield without_wording(reply.json()) if reply.is_success else reply.text
        for path in ("/", "/index.html", "/?token=x", "/api", f"/api/{describe}", "/nope.js"):
            yield (
                path,
                server.client.get(path).status_code,
                httpx.get(server.origin + path).status_code,
            )
        for frame in frames:
            with server.socket() as mux:
                mux.send(frame)
                try:
                    yield without_wording(next_frame(mux))
                except ConnectionClosed as closed:
                    yield frame, closed.rcvd.code

    assert list(answers(web)) == list(answers(dsh))

    body = posts[0][1].encode()
    differing = {
        name
        for name, (expected, headers) in cases(dsh.port, secret_in(home), dsh.token).items()
        if raw_request(dsh.port, "POST", f"/api/{describe}", headers, body).status
        != (200 if expected == ADMITTED else expected)
    }
    assert differing == {
        "a name under localhost",
        "a form on a no-referrer page",
        "another user's cookie",  # dsh ignores the claim.
        "an unknown user's cookie",
        "a planted cookie first",
        "a same-site fetch",
        "a short IPv4 spelling",
        "user info",
        "another scheme's origin",
    }
