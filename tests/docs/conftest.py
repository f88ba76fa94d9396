import os
import signal
from contextlib import suppress

import pytest

from tests.support.processes import BIN


@pytest.fixture(autouse=True)
def readers_shell(scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.chdir(scratch)


@pytest.fixture
def start(spawn, cleanup, scratch):
    """Start a command as a shell would, and end it with Ctrl-C."""

    def interrupt(server):
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGINT)

    def start(command, cwd=scratch, wait=True, **options):
        server = spawn(*command, cwd=cwd, wait=False, process_group=0, **options)
        cleanup.callback(interrupt, server)
        return server.wait_for_links(600) if wait else server

    return start
