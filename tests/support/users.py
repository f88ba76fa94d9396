"""Connections that the kernel knows as other users'."""

import os
import socket

import pytest

SECOND, THIRD = 60001, 60002


def require_root():
    if os.geteuid() != 0:
        assert not os.environ.get("CI"), "CI must run these tests, and so must be root"
        pytest.skip("only root can act as other users")


def connect_as(uid, address, port, prepare=lambda connection: None):
    """A socket belongs to the effective user who made it."""
    own = os.geteuid()
    if uid != own:
        require_root()
    os.seteuid(uid)
    try:
        connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    finally:
        os.seteuid(own)
    prepare(connection)
    connection.settimeout(20)
    connection.connect((address, port))
    return connection
