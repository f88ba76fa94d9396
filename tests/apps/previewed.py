"""tool.py, with doors that let a test into the worker's gate."""

import sys

from tool import host

from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import Request, headers_by_name
from hostlatch.messages.http import OWNER


@host.remote("test/adopt")
def adopt(secret: str) -> str:
    record = {"kind": "grant", "payload": {"version": 1, "secret": secret}}
    host.root.gate.credentials.update_record("client-connection/browser-session", lambda _: record)
    host.reload()
    return sys.platform


@host.remote("test/exchange")
def exchange(authority: str) -> str:
    gate, fields = host.root.gate, [(b"host", authority.encode())]
    query = f"token={gate.token}".encode()
    request = Request("GET", "/", b"/", query, headers_by_name(fields), OWNER)
    reply = gate.check(request, PublicPaths(()))
    return dict(reply.headers)[b"set-cookie"].decode().partition(";")[0]


@host.stream("test/plain")
def plain():
    yield from (1, 2)
