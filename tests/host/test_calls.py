import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import pytest

from hostlatch import Host, HostlatchError
from tests.support.processes import envelope, eventually

JSON = {"content-type": "application/json"}


def test_a_remote_call_is_checked_against_its_annotations(tool):
    reply = tool.client.post(
        "/api/tool/move", json=envelope("tool/move", {"args": {"point": {"x": 1}}})
    )
    result = {"ok": True, "value": {"x": 2, "y": 0}}
    assert reply.json() == {"type": "server-response", "rpcId": "1", "result": result}
    assert tool.result("tool/release") == {"ok": True}
    assert "missing 'point'" in tool.error("tool/move")["message"]
    assert tool.error("tool/move", point={"x": 1}, z=1)["code"] == "gateway/arguments-invalid"
    wrong = tool.error("tool/move", point={"x": True})
    assert (wrong["code"], "point.x" in wrong["message"]) == ("gateway/input-invalid", True)
    assert tool.call("tool/state")["ran"] == ["move"]


def test_proxy_methods_and_channels_take_any_payload(tool):
    def value(path, method):
        return tool.client.post(path, json=envelope(method, [1, "é"])).json()["result"]["value"]

    assert value("/api/tool.echo", "tool.echo") == [1, "é"]
    assert value("/jobs/a/b.c$", "a/b.c$") == ["a/b.c$", [1, "é"]]
    for path in ("/jobs", "/jobs/", "/jobs/a%20b", "/jobs/a//b", "/other/a"):
        assert tool.client.post(path, json=envelope("a", 1)).status_code == 404


def test_exact_routes_stream_both_ways_within_their_own_limit(tool):
    client, body = tool.client, b"x" * (6 << 20)
    assert (
        client.put("/api/files/digest", content=iter([body])).text
        == hashlib.sha256(body).hexdigest()
    )
    assert client.put("/api/files/digest", content=body * 2).status_code == 413
    assert client.put("/api/files/digest", content=iter([body, body])).status_code == 413
    assert client.get("/api/files/lines").text == "0\n1\n2\n"
    assert client.get("/api/files/lines?deny").text == "the handler says no"
    assert client.get("/api/files/digest").status_code == 404
    assert client.get("/api/files/lines/more").status_code == 404


def test_a_handlers_exception_stays_in_the_log(tool):
    polite = {"code": "tool/no", "message": "not today", "details": {"retry": 1}}
    assert tool.error("tool/fail", how="politely") == polite
    for how in ("bug", "exit", "stop", "result"):
        error = tool.error("tool/fail", how=how)
        assert (error["code"], "internal detail" in str(error)) == ("gateway/internal", False)
    route = tool.client.get("/api/files/lines?bug")
    assert (route.status_code, "internal detail" in route.text) == (500, False)
    tool.wait_for("ValueError: internal detail")


def test_blocking_functions_stall_no_other_call(tool):
    assert tool.call("tool/greet") == "hello"
    with ThreadPoolExecutor(60) as pool:
        blocked = [pool.submit(tool.call, "tool/block") for _ in range(60)]
        eventually(lambda: tool.call("tool/state")["open"] == 60)
        tool.call("tool/release")
        assert all(each.result() for each in blocked)


def test_bad_requests(tool):
    def post(content, headers=JSON):
        return tool.client.post("/api/tool.echo", content=content, headers=headers)

    good = json.dumps(envelope("tool.echo", 1))
    assert post(good, {"content-type": "Application/JSON; charset=utf-8"}).json()["result"]["ok"]
    assert post(good, {"content-type": "text/plain"}).status_code == 415
    assert post(good, {}).status_code == 415
    for content in ("", "[1,", "NaN", b'"\xff"', good + "x"):
        assert post(content).status_code == 400
    assert tool.client.get("/api/tool.echo").status_code == 404
    for message, rpc_id in [
        ([], "invalid-request"),
        ({"rpcId": "7"}, "7"),
        (envelope("a.b", 1), "1"),
    ]:
        reply = post(json.dumps(message)).json()
        assert (reply["rpcId"], reply["result"]["error"]["code"]) == (rpc_id, "gateway/bad-request")

    def nested(depth):
        return good.replace(": 1}", f": {'[' * depth}{']' * depth}}}")

    assert post(nested(63)).json()["result"]["ok"]
    assert "64 levels" in post(nested(64)).text
    assert post(nested(1_000_000)).status_code == 400
    assert post(json.dumps(envelope("tool.echo", ['\\"[{' * 100, "\\", "["]))).json()["result"][
        "ok"
    ]
    assert post(iter([b" " * (1 << 20)] * 5)).status_code == 413


def plain(): ...


async def yielding():
    yield


def takes_a_thread(nested: list[Thread | None]): ...


@dataclass
class WithPath:
    folder: Path = Path("data")


@dataclass
class Required:
    value: int


@pytest.mark.parametrize(
    ("register", "phrase"),
    [
        (lambda host: host.remote("one")(plain), "NAMESPACE/METHOD"),
        (lambda host: host.remote("a/..")(plain), "NAMESPACE/METHOD"),
        (lambda host: host.remote("a/b")(lambda *args: 0), "by name"),
        (lambda host: host.remote("a/b")(yielding), "stream"),
        (lambda host: host.stream("a/b")(plain), "yields"),
        (lambda host: host.proxy("a/b")(plain), "NAMESPACE.METHOD"),
        (lambda host: host.proxy("remote.mux")(plain), "already"),
        (lambda host: host.channel("api")(plain), "channel name"),
        (lambda host: host.route("/open")(plain), "under /api/"),
        (lambda host: host.route("/api/{id}")(plain), "literal"),
        (lambda host: host.route("/api/a", methods="GET")(plain), "as a list"),
        (lambda host: host.route("/api/a/b")(host.remote("a/b")(plain)), "already"),
        (lambda host: (host.remote("settings/update")(plain), host.load()), "already"),
        (lambda host: (host.load(), host.remote("a/b")(plain)), "before the Host is served"),
        (lambda host: host.settings("a", Required), "defaults"),
        (lambda host: host.settings("a", WithPath), "a str for a path"),
        (lambda host: host.reload(), "not running"),
        (lambda host: host.remote("a/b")(takes_a_thread), "'nested'.*cannot become a Thread"),
        (lambda host: (host.load(), host.on_start(plain)), "before the Host is served"),
    ],
)
def test_a_mistake_in_registration_is_explained(register, phrase):
    with pytest.raises(HostlatchError, match=phrase):
        register(Host("t"))
