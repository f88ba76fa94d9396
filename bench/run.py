"""`hostlatch run` beside jupyter-server-proxy, each in front of the same tool."""

from pathlib import Path

from bench.report import COMPARISON, print_head
from bench.servers import jupyter_command, started, uvicorn_command
from bench.wrk import Load, race
from tests.support.processes import free_port, hostlatch_command

TOOL = "bench.apps:starlette"


def main(scratch: Path) -> None:
    wrapped = hostlatch_command(scratch / "ours", "run", "--", *uvicorn_command(TOOL, free_port()))
    proxied = {"tool": {"command": uvicorn_command(TOOL, "{port}"), "timeout": 30}}
    with (
        started(wrapped) as ours,
        started(jupyter_command(scratch / "jupyter", proxied)) as jupyter,
    ):
        print_head(*COMPARISON)
        for measure, path, goal in [("JSON GET", "/api/status", 10), ("1 MB GET", "/megabyte", 0)]:
            theirs = Load(jupyter.authority, f"/tool{path}", jupyter.cookie)
            race(measure, Load(ours.authority, path, ours.cookie), theirs, goal)
