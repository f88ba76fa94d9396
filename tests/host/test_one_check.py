import json

import httpx

from tests.apps.tool import host
from tests.support.contract import assert_admissions, assert_refusals, raw_request, secret_in
from tests.support.processes import envelope
from tests.support.servers import mock_provider


def every_request(registry):
    def body(endpoint):
        return json.dumps(envelope(endpoint, {"args": {}})).encode()

    for endpoint in registry.calls:
        yield "POST", f"/api/{endpoint}", body(endpoint)
    for channel in registry.channels:
        yield "POST", f"/{channel}/any", body("any")
    for path, route in registry.routes.items():
        for method in route.methods:
            yield method, f"/api/{path}", b""
    yield "WEBSOCKET", "/api/remote.mux", b""


def test_every_registered_endpoint_gets_the_same_refusals_and_never_runs(tool, home, scratch):
    registry = host.load(home=scratch / "walked").registry
    assert set(vars(registry)) == {"calls", "streams", "channels", "routes"}, "walk the new carrier"
    assert all(vars(registry).values())
    secret = secret_in(home)
    unknown = [("GET", "/api", b""), ("GET", "/api/nope.js", b""), ("GET", "/jobs/a.js", b"")]
    for method, path, body in [*every_request(registry), *unknown, ("GET", "/", b"")]:
        assert_refusals(tool, secret, method, path, body)
    assert tool.call("tool/state") == {"ran": [], "yielded": 0, "open": 0}

    tool.call("tool/release")
    for method, path, body in every_request(registry):
        assert_admissions(tool, secret, method, path, body)


def test_the_order_is_trust_cookie_size_route(tool):
    def status(host, cookie, size):
        headers = [("Host", host), ("Cookie", cookie), ("Content-Length", size)]
        return raw_request(tool.port, "POST", "/api/no/such", headers).status

    assert status("evil.test", "", 10**12) == 403
    assert status(tool.authority, "", 10**12) == 401
    assert status(tool.authority, tool.cookie, 10**12) == 413
    assert status(tool.authority, tool.cookie, 0) == 404


def test_no_other_site_can_link_into_the_api(tool):
    link = {
        "sec-fetch-site": "cross-site",
        "sec-fetch-mode": "navigate",
        "sec-fetch-dest": "document",
    }
    assert tool.client.get("/", headers=link).status_code == 200
    assert tool.client.get("/api/files/lines", headers=link).status_code == 403


def test_a_forged_localhost_cannot_make_the_host_send_a_stored_key(web):
    web.call("credentials/set", ref="KEY", value="sk-stored")
    with mock_provider() as provider:
        args = {"baseUrl": provider.origin, "apiKeyRef": "KEY"}
        forged = httpx.post(
            f"{web.origin}/api/llm/discoverModels",
            json=envelope("llm/discoverModels", {"args": args}),
            headers={"host": "localhost"},
        )
        assert (forged.status_code, provider.requests) == (401, [])
        assert web.call("llm/discoverModels", **args) == ["small-1", "<b>big</b>"]
        assert provider.requests[0].headers["Authorization"] == "Bearer sk-stored"
