import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.as_user import as_user
from tests.support.processes import HOSTLATCH
from tests.wrap.wrapping import DOORS

pytestmark = pytest.mark.slow

IS_ROOT = os.geteuid() == 0


def probe(state, prefix, door):
    isolated = ["unshare", "--net", "--mount", *([] if IS_ROOT else ["--map-root-user"])]
    internet = [sys.executable, Path(__file__).with_name("little_internet.py"), state]
    command = [*isolated, *internet, *prefix, HOSTLATCH, "run", "--no-open", *door, "--"]
    result = subprocess.run(command, capture_output=True, text=True, cwd="/")
    assert result.returncode == 0, result.stderr
    return dict(line.split() for line in result.stdout.splitlines()), result.stderr


@DOORS
@pytest.mark.parametrize("user", ["ordinary", "root"])
def test_the_tool_reaches_out_and_nobody_reaches_in(scratch, user, door):
    reached, messages = probe("online", as_user(scratch) if user == "ordinary" else [], door)
    assert "cannot reach" not in messages
    assert reached.pop("itself") == "own"
    assert reached == {"198.51.100.1": "outside", "outside.test": "outside", "127.0.0.1": "local"}


def test_offline_in_the_namespace_the_tool_still_runs_and_one_line_says_what_it_lacks(scratch):
    reached, messages = probe("offline", as_user(scratch), ["--namespace"])
    assert reached["198.51.100.1"] == "unreachable"
    # Newer versions of pasta do work offline.
    assert messages.count("cannot reach") == (reached["127.0.0.1"] == "unreachable")
