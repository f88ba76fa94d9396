import sys
from pathlib import Path

import pytest

from tests.support.mux import items, next_frame, open_stream
from tests.support.processes import eventually

HOOKS = """
import sys, hostlatch
host = hostlatch.Host("t")

@host.on_start
def first():
    print("start in", host.home.name, flush=True)
    if "fail" in sys.argv:
        raise hostlatch.HostlatchError("no database")

@host.on_stop
async def last():
    print("stopped", flush=True)

@host.on_stop
def broken():
    raise ValueError("broken stop")

hostlatch.serve(host, port=0, open_browser=False, home="~/own")
"""


@pytest.fixture
def typed(launch):
    return launch("serve", "typed:host")


def options(server):
    return server.call("settings/describe")["namespaces"][1]["value"]


def test_results_are_whole_and_paths_and_models_pass(typed):
    echoed = typed.call("typed/echo", items={"a": [{"text": "a"}]})
    assert echoed == {"a": [{"text": "a", "count": 3}]}
    assert typed.call("typed/event") == [{"number": 1, "kind": "row"}]
    joined = typed.call("typed/join", path="top", model={"size": 2})
    assert joined == [str(Path("top/here")), {"size": 2, "where": "here"}]
    for bad in ({"path": 1, "model": {"size": 1}}, {"path": "a", "model": {"size": 0}}):
        assert typed.error("typed/join", **bad)["code"] == "gateway/input-invalid"

    refused = typed.client.get("/api/refuse")
    error = {"code": "typed/no", "message": "not today", "details": {"retry": 1}}
    assert (refused.status_code, refused.json()) == (400, error)


def test_a_plain_generator_is_a_stream_on_one_thread(typed):
    with typed.socket(max_queue=None) as mux:
        for name in ("a", "b", "c"):
            open_stream(mux, "typed/rows", name, to=300)
        frames = [next_frame(mux) for _ in range(3 * 301)]
        assert [frame["type"] for frame in frames].count("end") == 3
        open_stream(mux, "typed/rows", to=1)
        assert list(items(mux)) == [{"number": 0, "kind": "row"}]
        open_stream(mux, "typed/rows", to=0, fail=True)
        assert next_frame(mux)["error"]["code"] == "typed/no"
        open_stream(mux, "typed/rows", to=10**9)
        next_frame(mux)
    eventually(lambda: 10**9 in typed.call("typed/closed"))


def test_settings_keep_their_defaults_and_can_be_cleared(typed, launch):
    def update(patch, **more):
        return typed.result("settings/update", ns="options", patch=patch, **more)

    before = options(typed)
    assert before.items() >= {"enabled": True, "limit": 10}.items()
    cleared = before | {"limit": None, "label": "other"}
    assert update({"label": "other"}, clear=["limit"])["value"] == {"value": cleared}
    assert options(launch("serve", "typed:host")) == cleared
    assert "needs a value" in update({}, clear=["retries"])["error"]["message"]

    conflict = update({"retries": 9}, expected=before)["error"]
    assert (conflict["code"], conflict["details"]["value"]) == ("settings/conflict", cleared)
    assert update({"limit": None, "label": None}, expected=cleared)["value"] == {"value": before}


def test_code_runs_at_the_start_and_at_the_stop(spawn):
    host = spawn(sys.executable, "-c", HOOKS)
    assert host.output.startswith("start in own")
    host.stop()
    assert host.output.index("broken stop") < host.output.index("stopped")

    failing = spawn(sys.executable, "-c", HOOKS, "fail", wait=False)
    assert failing.wait() != 0
    assert "no database" in failing.output
    assert not any(word in failing.output for word in ("token=", "Traceback", "stopped"))
