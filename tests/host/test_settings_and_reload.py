from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.mux import items, open_stream


def values(server):
    return {each["ns"]: each["value"] for each in server.call("settings/describe")["namespaces"]}


def status_for(server, host):
    return httpx.get(server.origin, headers={"host": host}).status_code


def test_an_update_applies_at_once_is_stored_and_flags_override_it(launch, home):
    web = launch()
    assert values(web) == {"connection": {"cookieMaxAgeDays": 30, "trustedHosts": []}}
    patch = {"cookieMaxAgeDays": 60, "trustedHosts": ["box"]}
    web.call("settings/update", ns="connection", patch=patch)
    assert status_for(web, "box") == 401
    assert "Max-Age=5184000" in httpx.get(web.url).headers["set-cookie"]
    assert values(launch())["connection"] == patch

    flagged = launch("web", "--trusted-host", "other")
    flagged.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": 61})
    (described,) = flagged.call("settings/describe")["namespaces"]
    assert described["value"] == {"cookieMaxAgeDays": 61, "trustedHosts": ["other"]}
    assert described["overridden"] == ["trustedHosts"]
    assert set(described["schema"]["properties"]) == set(patch)
    assert (status_for(flagged, "box"), status_for(flagged, "other")) == (403, 401)
    assert (home / "hostlatch-settings.yaml").read_text() == (
        "version: 1\nsettings:\n  connection:\n"
        "    cookieMaxAgeDays: 61\n    trustedHosts:\n    - box\n"
    )


def test_a_tools_own_settings(tool):
    tool.call("settings/update", ns="tool", patch={"greeting": "0123"})
    tool.call("tool/reload")
    assert tool.call("tool/greet") == "0123"
    tool.call("settings/update", ns="tool", patch={"greeting": None})
    assert tool.call("tool/greet") == "hello"


def test_a_bad_update_changes_nothing(web, home):
    before = values(web)
    for ns, patch in [
        ("nope", {}),
        ("connection", {"typo": 1}),
        ("connection", {"cookieMaxAgeDays": 0}),
        ("connection", {"cookieMaxAgeDays": "7"}),
        ("connection", {"cookieMaxAgeDays": True}),
        ("connection", {"cookieMaxAgeDays": 90, "trustedHosts": ["http://box"]}),
    ]:
        assert web.error("settings/update", ns=ns, patch=patch)["code"] == "settings/rejected"
    assert values(web) == before
    assert not (home / "hostlatch-settings.yaml").exists()


def test_a_hand_written_file_is_read_and_keeps_its_comments(launch, home):
    home.mkdir()
    file = home / "hostlatch-settings.yaml"
    text = (
        "\ufeff# Café\nversion: 1\nsettings:\n  later: {a: b}\n  connection:\n"
        "    cookieMaxAgeDays: '45' # quoted\n    trustedHosts:\n      # the old box\n      - box\n"
    )
    file.write_text(text, newline="\r\n")
    web = launch()
    assert values(web)["connection"] == {"cookieMaxAgeDays": 45, "trustedHosts": ["box"]}
    web.call("settings/update", ns="connection", patch={"trustedHosts": ["new"]})
    kept = text[: text.index("    trusted")]
    expected = f"{kept}    # the old box\n    trustedHosts:\n    - new\n"
    assert file.read_bytes() == expected.replace("\n", "\r\n").encode()


def test_reloads_keep_the_token_and_drop_nothing(tool):
    with tool.socket() as mux, ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(tool.call, "tool/greet") for _ in range(400)]
        for days in range(31, 51):
            tool.call("tool/reload")
            tool.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": days})
        assert {each.result() for each in calls} == {"hello"}
        open_stream(mux, "tool/count", to=1)
        assert list(items(mux)) == [0]
    assert httpx.get(tool.url).status_code == 303
    assert len(tool.output.splitlines()) == 2


def test_a_failed_reload_says_why_and_the_old_connection_serves_on(tool, home):
    before = values(tool)
    (home / ".credentials.yaml").write_text("version: 9")
    assert "unknown version" in tool.error("tool/reload")["message"]
    update = tool.error("settings/update", ns="connection", patch={"cookieMaxAgeDays": 90})
    assert "unknown version" in update["message"]
    assert values(tool) == before
    assert not (home / "hostlatch-settings.yaml").exists()


def test_a_shorter_lifetime_ends_longer_logins_and_their_streams(web):
    with web.socket() as mux:
        web.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": 1})
        with pytest.raises(ConnectionClosed, match="unauthorized"):
            mux.recv(10)
    assert web.client.get("/").status_code == 401
