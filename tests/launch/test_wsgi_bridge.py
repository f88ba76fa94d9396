import httpx
import pytest


@pytest.fixture
def server(launch):
    return launch("serve", "bare_wsgi:app")


def test_bodies_go_both_ways_unchanged(server):
    client = server.client
    assert client.get("/write").text == "written and yielded"
    assert client.get("/long").text == "abc"
    assert client.post("/lines").json() == []
    assert client.post("/lines", content=b"a\nb").json() == ["a\n", "b"]
    pieces = [b"a" * 100_000, b"\n", b"b" * 200_000]
    assert client.post("/lines", content=iter(pieces)).json() == [
        "a" * 100_000 + "\n",
        "b" * 200_000,
    ]
    assert "Traceback" not in server.output


def test_a_target_that_is_not_text_reaches_the_app_as_latin_1(server):
    assert server.client.get("/%ff%c3%a9?q=%e9").content == b"/\xff\xc3\xa9?q=%e9"


def test_a_failure_never_looks_like_success(server):
    replaced = server.client.get("/fails")
    assert (replaced.status_code, replaced.text) == (503, "sorry")
    assert server.client.get("/fails/unhandled").status_code == 500
    server.wait_for("ValueError: the app's own error")
    for path in ("/fails/late", "/fails/late/unhandled"):
        with pytest.raises(httpx.RemoteProtocolError):
            server.client.get(path)
