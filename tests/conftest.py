import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from hostlatch.system import IS_WINDOWS

pytest.register_assert_rewrite("tests.support")

from tests.support.browsers import chromium, page  # noqa: E402, F401
from tests.support.processes import Running, hostlatch_command  # noqa: E402
from tests.support.ways_in import start_way  # noqa: E402, F401

_REAL_CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """A user with an empty home. Short paths, since they have to hold Unix sockets."""
    folder = Path(tempfile.mkdtemp(prefix="hl-", dir=None if IS_WINDOWS else "/tmp")).resolve()
    (folder / "user").mkdir()
    for name in list(os.environ):
        if name.startswith(("SSH_", "XDG_", "DSH_", "HOSTLATCH_SEALED_", "BROWSER")):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(folder / "user"))
    monkeypatch.setenv("XDG_CACHE_HOME", _REAL_CACHE)
    monkeypatch.setenv("HOSTLATCH_RUNTIME_DIR", str(folder / "run"))
    monkeypatch.setenv("SHELL", "/bin/sh")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def home(scratch):
    return scratch / "home"


@pytest.fixture
def cleanup(scratch):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(cleanup):
    """Start a process that prints a launch URL, and end it after the test."""

    def spawn(*command, wait=True, **options):
        running = cleanup.enter_context(Running(command, **options))
        return running.wait_for_links() if wait else running

    return spawn


@pytest.fixture
def launch(spawn, home):
    def launch(subcommand="web", *arguments, **options):
        return spawn(*hostlatch_command(home, subcommand, *arguments), **options)

    return launch


@pytest.fixture
def web(launch):
    return launch()
