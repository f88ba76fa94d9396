import asyncio
import gzip
import time

import pytest

from hostlatch import RemoteError
from hostlatch.host.services import models
from tests.support.servers import mock_provider, mock_site


def test_values_are_write_only_and_the_environment_is_a_second_source(launch, home):
    tool = launch("serve", "tool:host", env={"BOTH": "from-env", "EMPTY": ""})

    def sources():
        described = tool.call("credentials/describe", refs=["BOTH", "EMPTY"])
        assert described["EMPTY"] == {"configured": False, "writable": True}
        return described["BOTH"]

    assert sources() == {"configured": True, "source": "env", "writable": True}
    tool.call("credentials/set", ref="BOTH", value="from-file")
    assert sources() == {"configured": True, "source": "file", "writable": True}
    assert tool.call("credentials/list") == {"refs": ["BOTH"]}
    assert tool.call("tool/knows", ref="BOTH", value="from-file")
    tool.call("credentials/unset", ref="BOTH")
    assert tool.call("tool/knows", ref="BOTH", value="from-env")

    file = home / ".credentials.yaml"
    file.write_text(file.read_text().replace("refs: {}", "refs: {BOTH: by-hand}"))
    assert sources()["source"] == "file"
    for ref, value in [("sk-pasted-key", "x"), ("A", ""), ("A", "x" * 70_000)]:
        error = tool.error("credentials/set", ref=ref, value=value)
        assert (error["code"], "sk-" in error["message"]) == ("gateway/bad-request", False)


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
        "HTTP 404": (404, {}, ""),
        "model list": (200, {}, '{"data": "sk-stored"}'),
        "8 MiB": (200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 10**8, 1)),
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
    monkeypatch.setattr(models, "TIMEOUT_SECONDS", 0.2)
    with (
        mock_site(lambda _: time.sleep(1) or (200, {}, "")) as provider,
        pytest.raises(RemoteError, match="did not answer within"),
    ):
        asyncio.run(models._fetch(provider.origin, {}))
