"""What the tests of `hostlatch run` share."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.processes import APPS, HOSTLATCH, cli
from tests.support.users import connect_as

HERE = Path(__file__).parent
PORTS = [sys.executable, APPS / "ports.py"]
DOOR_FLAGS = {"guard": [], "namespace": ["--namespace"]}
DOORS = pytest.mark.parametrize("door", DOOR_FLAGS.values(), ids=DOOR_FLAGS)
# Prints what a port says to a request, which is nothing if it turns the caller away.
KNOCK = [sys.executable, HERE / "knock.py"]


def without(*features):
    """Return the words that start a command on a system that lacks these features."""
    return [sys.executable, HERE / "without.py", ",".join(features)]


def run(*command, flags=(), **options):
    return cli("run", "--no-open", "--port", 0, *flags, "--", *command, **options)


def output_of(*command, **options):
    words = list(map(str, command))
    result = subprocess.run(words, capture_output=True, text=True, timeout=60, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def through_exec(*command, **options):
    return output_of(HOSTLATCH, "exec", "--", *command, **options)


def knock(port, address="127.0.0.1", uid=None):
    """Return what this process gets from a port, as itself or as another user."""
    try:
        with connect_as(uid or os.geteuid(), address, port) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.recv(1000)
    except ConnectionError:
        return b""


def tell(wrapped, line):
    """Give ports.py an order, and wait until it is carried out."""
    done = wrapped.output.count(f"did {line}\n")
    wrapped.process.stdin.write(f"{line}\n".encode())
    wrapped.process.stdin.flush()
    wrapped.wait_for(f"(?s)(did {line}\n.*){{{done + 1}}}")


def keeper_of(wrapped):
    (keeper,) = psutil.Process(wrapped.pid).children()
    return keeper
