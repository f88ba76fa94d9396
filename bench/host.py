"""`hostlatch web` beside dsh, under load."""

import re
from pathlib import Path

from bench.report import COMPARISON, print_head
from bench.servers import started
from bench.wrk import Load, race
from tests.support.processes import Running, dsh_command, envelope, hostlatch_command

DESCRIBE = "credentials/describe"
NAVIGATION = {"Accept": "text/html", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


def describing(server: Running, refs: list[str], *, signed_in: bool = True) -> Load:
    body = envelope(DESCRIBE, {"args": {"refs": refs}})
    cookie, status = (server.cookie, 200) if signed_in else (None, 401)
    return Load(server.authority, f"/api/{DESCRIBE}", cookie, body, status)


def _index(server: Running) -> Load:
    return Load(server.authority, "/", server.cookie, extra_headers=NAVIGATION)


def _icon(server: Running) -> Load:
    path, *_ = re.findall(r'<link rel="icon"[^>]* href="\.?/?([^"]+)"', server.client.get("/").text)
    return Load(server.authority, f"/{path}", server.cookie)


def main(scratch: Path) -> None:
    with (
        started(hostlatch_command(scratch / "ours", "web")) as ours,
        started(dsh_command(scratch / "dsh")) as dsh,
    ):
        both = (ours, dsh)
        for server in both:
            server.call("credentials/set", ref="STORED_KEY", value="sk-not-a-real-key")
        many = ["STORED_KEY", *(f"PROVIDER_{number}_API_KEY" for number in range(49))]
        print_head(*COMPARISON)
        race(f"`{DESCRIBE}`", *(describing(s, ["STORED_KEY"]) for s in both), 15, p99_goal=10)
        race("the same, for a key that is not set", *(describing(s, many[1:2]) for s in both), 15)
        race("the same, for 50 keys", *(describing(s, many) for s in both))
        race("A refused call", *(describing(s, many[:1], signed_in=False) for s in both), 6)
        race("The index", *map(_index, both), 5)
        race("A small asset (the icon)", *map(_icon, both), 1.5)
