"""`hostlatch serve` beside Jupyter Server, and beside the same app with no login."""

from dataclasses import replace
from pathlib import Path

from bench.report import COMPARISON, print_head
from bench.servers import jupyter_command, started, uvicorn_command
from bench.wrk import Load, race
from tests.support.processes import BIN, Running, free_port, hostlatch_command


def _get(server: Running, path: str = "/api/status") -> Load:
    return Load(server.authority, path, server.cookie)


def _race_unprotected(measure: str, ours: Load, bare: Running) -> None:
    race(measure, ours, replace(ours, authority=bare.authority), 1)


def main(scratch: Path) -> None:
    print_head(*COMPARISON)
    with started(hostlatch_command(scratch / "ours", "serve", "bench.apps:starlette")) as ours:
        with started(jupyter_command(scratch / "jupyter")) as jupyter:
            race("JSON GET, beside Jupyter's `/api/status`", _get(ours), _get(jupyter), 5)
        with started(uvicorn_command("bench.apps:starlette", port := free_port()), port) as bare:
            _race_unprotected("JSON GET, beside unprotected uvicorn", _get(ours), bare)
            _race_unprotected("1 MB GET, beside unprotected uvicorn", _get(ours, "/megabyte"), bare)

    port = free_port()
    gunicorn = [BIN / "gunicorn", "--threads", 4, "--bind", f"127.0.0.1:{port}", "bench.apps:flask"]
    with (
        started(hostlatch_command(scratch / "ours", "serve", "bench.apps:flask")) as ours,
        started(gunicorn, port) as bare,
    ):
        _race_unprotected("Flask JSON GET, beside unprotected gunicorn", _get(ours), bare)
