import shutil
from pathlib import Path

import pytest

from tests.support.console import Terminal


@pytest.fixture(autouse=True)
def bash(scratch, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    (Path.home() / ".bash_profile").write_text("PS1='$ '; export PROFILE=read")


@pytest.fixture
def page(page):
    """No script may fail, and none may be blocked."""
    problems = []
    page.context.on("weberror", lambda error: problems.append(error.error))
    page.context.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    yield page
    assert problems == []


@pytest.fixture
def web(launch, scratch):
    return launch(cwd=scratch)


@pytest.fixture
def terminal(page, web):
    page.goto(web.private_url)
    return Terminal(page)
