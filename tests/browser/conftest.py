import pytest

from tests.support.browsers import ChromiumTabs, firefox, webkit
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def firefox_tabs(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox") / "profile") as tabs:
        yield tabs


@pytest.fixture(scope="module")
def webkit_tabs(tmp_path_factory):
    with webkit(tmp_path_factory.mktemp("webkit")) as tabs:
        yield tabs


@pytest.fixture
def chromium_tabs(page):
    return ChromiumTabs(page)


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(f"{request.param}_tabs")


@pytest.fixture
def opened(scratch, monkeypatch):
    """Return a function that waits for the URL that a tool gave to the user's browser."""
    opener, notes = scratch / "opener", scratch / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {notes}\n')
    opener.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(opener))
    return lambda: eventually(lambda: notes.exists() and notes.read_text())
