import asyncio
import json
import ssl
import threading

import pytest
import trustme

from hostlatch import RemoteError
from hostlatch.host.services.models import listing
from hostlatch.host.services.models.client import proxy_for
from tests.support.servers import mock_provider, mock_site

MODELS = ["small-1", "<b>big</b>"]


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def discover(base_url):
    return asyncio.run(listing.list_models(base_url, None, None))


@pytest.mark.parametrize(
    ("body", "ids"),
    [('{"object": "list", "data": null}', []), ('[{"id": "a", "type": "chat"}]', ["a"])],
)
def test_other_shapes_of_a_list(body, ids):
    with mock_site(lambda _: (200, {}, body)) as provider:
        assert discover(provider.origin) == ids


def test_further_pages_are_read():
    pages = {
        "/models?v=1": {"data": [{"id": "a"}, {"id": "b&c"}], "has_more": True},
        "/models?v=1&after_id=b%26c": {"data": [{"id": "d"}], "has_more": True, "last_id": "x"},
        "/models?v=1&after_id=x": {"data": [{"id": "e"}], "has_more": False},
    }
    with mock_site(lambda request: (200, {}, json.dumps(pages[request.path]))) as provider:
        assert discover(f"{provider.origin}?v=1") == ["a", "b&c", "d", "e"]


def test_five_redirects_are_followed_and_no_more():
    def answer(request):
        left = int(request.path.split("/")[1])
        return (302, {"Location": f"/{left - 1}/models"}, "") if left else (200, {}, "[]")

    with mock_site(answer) as provider:
        assert discover(f"{provider.origin}/5") == []
        with pytest.raises(RemoteError, match="redirects too often"):
            discover(f"{provider.origin}/6")


def test_https_needs_a_trusted_certificate(scratch, monkeypatch):
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with mock_provider() as provider:
        provider.socket = context.wrap_socket(provider.socket, server_side=True)
        with pytest.raises(RemoteError, match="certificate was refused"):
            discover(f"https://127.0.0.1:{provider.port}")
        authority.cert_pem.write_to_path(scratch / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(scratch / "ca.pem"))
        assert discover(f"https://127.0.0.1:{provider.port}") == MODELS


def test_proxy_variables_apply_except_to_this_machine(monkeypatch):
    with mock_provider() as proxy, mock_provider() as local:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        assert discover(local.origin) == MODELS
        # Checked first, so that nothing but the proxy can be contacted.
        assert proxy_for("http://provider.test/v1") == proxy.origin
        assert discover("http://provider.test/v1") == MODELS
    assert [request.path for request in proxy.requests] == ["http://provider.test/v1/models"]

    monkeypatch.setenv("ALL_PROXY", proxy.origin)
    monkeypatch.setenv("NO_PROXY", ".inside.test")
    assert proxy_for("https://provider.test") == proxy.origin
    for host in ("a.inside.test", "localhost:1", "a.localhost", "[::1]", "127.0.0.2"):
        assert proxy_for(f"https://{host}") is None
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(RemoteError, match="Only http:// proxies"):
        proxy_for("https://provider.test")


def test_the_key_follows_a_redirect_only_within_its_origin(web):
    web.call("credentials/set", ref="KEY", value="sk-stored\n")
    with mock_provider() as elsewhere:
        hops = {"/v1/models?a=b": "/moved", "/moved": f"{elsewhere.origin}/models"}
        with mock_site(lambda request: (307, {"Location": hops[request.path]}, "")) as first:
            found = web.call(
                "llm/discoverModels", baseUrl=f"{first.origin}/v1/?a=b", apiKeyRef="KEY"
            )
    assert found == ["small-1", "<b>big</b>"]
    seen = [request.headers["Authorization"] for request in first.requests + elsewhere.requests]
    assert seen == ["Bearer sk-stored", "Bearer sk-stored", None]


def test_each_failure_is_explained_without_the_key(web):
    web.call("credentials/set", ref="KEY", value="sk-stored")
    web.call("credentials/set", ref="BROKEN", value="sk-stored\r\nX: y")
    answers = {
        "Check the key": (401, {}, "bad key sk-stored"),
        "HTTP 404. Check the base URL": (404, {}, ""),
        "model list": (200, {}, '{"data": "sk-stored"}'),
        "8 MiB": (200, {}, b" " * 10**7),
        "limiting requests": (429, {}, ""),
        "problem of its own": (503, {}, ""),
        "does not send them": (200, {}, '{"data": [{"id": "a"}], "has_more": true}'),
        "redirects too often": (302, {"Location": "/models"}, ""),
        "broken reply": (302, {"Location": "ftp://sk-stored/"}, ""),
    }

    def message(base_url, ref="KEY"):
        text = web.error("llm/discoverModels", baseUrl=base_url, apiKeyRef=ref)["message"]
        assert "sk-stored" not in text + web.output
        return text

    for phrase, answer in answers.items():
        with mock_site(lambda _, answer=answer: answer) as provider:
            assert phrase in message(provider.origin)
    with mock_provider() as provider:
        assert "is not set" in message(provider.origin, "MISSING")
        assert "characters" in message(provider.origin, "BROKEN")
        assert "user name" in message(provider.origin.replace("//", "//u:sk-stored@"))
        assert provider.requests == []
    assert "refused" in message(provider.origin)
    assert "http://" in message("file:///etc")


def test_a_silent_provider_times_out(monkeypatch):
    monkeypatch.setattr(listing, "TIMEOUT_SECONDS", 0.2)
    over = threading.Event()
    with mock_site(lambda _: over.wait(30) and (200, {}, "")) as provider:
        with pytest.raises(RemoteError, match="did not answer within"):
            discover(provider.origin)
        over.set()
