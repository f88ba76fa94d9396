"""`hostlatch run` beside Caddy, nginx and jupyter-server-proxy, each in front of the same app."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.apps import STATUS
from bench.report import COMPARISON, compare, interleaved, print_head
from bench.round_trips import round_trips_per_second
from bench.servers import caddy_command, jupyter_command, nginx_command, started, uvicorn_command
from bench.wrk import CONNECTIONS, ROUNDS, Load, race
from tests.support.processes import Running, free_port, hostlatch_command

TOOL = "bench.apps:starlette"


def _race_proxy(ours: Running, name: str, authority: str, goals: tuple[float, float]) -> None:
    """The peer has no login. It gets the same headers, our cookie among them."""
    small = Load(ours.authority, "/api/status", ours.cookie)
    for measure, load, goal in [
        ("JSON GET", small, goals[0]),
        ("JSON GET, 6 at a time", replace(small, connections=6), 0),
        ("JSON GET, 1 at a time", replace(small, connections=1), 0),
        ("JSON POST", replace(small, path="/call", body=STATUS), 0),
        ("Files of up to 5 kB, no two alike", replace(small, path="/varied", is_varied=True), 0),
        ("JSON GET, from a tool that keeps no connection", replace(small, path="/closing"), 0),
        ("1 MB GET", replace(small, path="/megabyte"), goals[1]),
        (
            "JSON GET, each on a new connection",
            replace(small, extra_headers={"Connection": "close"}),
            0,
        ),
    ]:
        race(f"{measure}, beside {name}", load, replace(load, authority=authority), goal)
    for count in (1, CONNECTIONS):
        samplers = [
            partial(round_trips_per_second, each, ours.cookie, count)
            for each in (ours.authority, authority)
        ]
        our_rates, their_rates = interleaved(ROUNDS, *samplers)
        compare(
            f"WebSocket round trips, {count} at a time, beside {name}", our_rates, their_rates, "/s"
        )


def main(scratch: Path) -> None:
    wrapped = hostlatch_command(scratch / "ours", "run", "--", *uvicorn_command(TOOL, free_port()))
    tool_port = free_port()
    with started(wrapped) as ours, started(uvicorn_command(TOOL, tool_port), tool_port):
        print_head(*COMPARISON)
        for name, command, goals in [
            ("Caddy", caddy_command, (1.5, 1)),
            ("nginx", nginx_command, (0, 0)),
        ]:
            port = free_port()
            with started(command(scratch / name, port, tool_port), port) as peer:
                _race_proxy(ours, name, peer.authority, goals)

        race(
            "JSON GET, beside the app with no proxy",
            Load(ours.authority, "/api/status", ours.cookie),
            Load(f"127.0.0.1:{tool_port}", "/api/status", ours.cookie),
        )

        proxied = {"tool": {"command": uvicorn_command(TOOL, "{port}"), "timeout": 30}}
        with started(jupyter_command(scratch / "jupyter", proxied)) as jupyter:
            race(
                "JSON GET, beside jupyter-server-proxy",
                Load(ours.authority, "/api/status", ours.cookie),
                Load(jupyter.authority, "/tool/api/status", jupyter.cookie),
                10,
            )
