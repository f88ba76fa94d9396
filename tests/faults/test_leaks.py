import os
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.contract import secret_in
from tests.support.cookies import b64
from tests.support.mux import items, open_stream
from tests.support.processes import cli, free_port
from tests.support.servers import mock_provider
from tests.support.ways_in import UVICORN

pytestmark = pytest.mark.slow

KEY = "sk-a-stored-key"


def test_a_full_run_shows_each_secret_only_where_it_belongs(spawn, launch, scratch, home):
    opener = scratch / "opener"
    opener.write_text(f'#!/bin/sh\necho "$@" $(env) >> {scratch}/opened\n')
    opener.chmod(0o700)
    tool = launch("serve", "tool:host")
    wrapped = launch("run", "--name", "wrapped", "--", *UVICORN, "--port", free_port())
    replies = []
    tool.client.event_hooks["response"].append(lambda reply: replies.append(reply.read().decode()))

    tool.call("credentials/set", ref="KEY", value=KEY)
    tool.call("credentials/describe", refs=["KEY"])
    tool.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": 31})
    tool.call("settings/describe")
    tool.error("tool/fail", how="bug")
    with mock_provider() as provider:
        tool.call("llm/discoverModels", baseUrl=provider.origin, apiKeyRef="KEY")
    tool.error("llm/discoverModels", baseUrl=provider.origin, apiKeyRef="KEY")
    tool.call("session/create", command="sleep 600")
    with tool.socket() as mux:
        open_stream(mux, "session/follow", **tool.call("session/create", command="env"))
        replies.append(str(list(items(mux))))
    wrapped.client.get(f"/echo/?token={wrapped.token}")
    for arguments in (["list"], ["list", "--json"], ["reload", "tool"], ["open", "tool"]):
        result = cli(*arguments, env=os.environ | {"BROWSER": str(opener)})
        assert result.returncode == 0
        replies.append(result.stdout + result.stderr)
    httpx.get(tool.url)

    places = {"replies": "".join(replies), "processes": ""}
    for name, server in (("tool", tool), ("wrapped", wrapped)):
        for process in (parent := psutil.Process(server.pid), *parent.children(recursive=True)):
            if "past" not in process.name():  # pasta hides its environment.
                places["processes"] += str(process.cmdline()) + str(process.environ())
        places[f"{name}'s output"] = server.output
    for path in filter(Path.is_file, scratch.rglob("*")):
        places[path.name] = path.read_text("latin-1")

    def where(secret):
        return {place: text.count(secret) for place, text in places.items() if secret in text}

    assert "opened" in places
    assert where(tool.token) == {"tool's output": 2}
    assert where(wrapped.token) == {"wrapped's output": 2}
    assert where(b64(secret_in(home))) == where(KEY) == {".credentials.yaml": 1}
    assert where(tool.cookie.partition("=")[2]) == {}
