"""The peers that only the benchmarks run, and starting and ending a server."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.processes import BIN, ROOT, Running, accepts, eventually, free_port

Command = list[object]


def jupyter_command(home: Path, proxied: dict[str, object] | None = None) -> Command:
    home.mkdir(exist_ok=True)
    config = {
        "ServerApp": {"allow_root": True, "ip": "127.0.0.1", "port": free_port()},
        "ServerProxy": {"servers": proxied or {}},
    }
    (home / "jupyter_server_config.json").write_text(json.dumps(config))
    folders = [f"JUPYTER_{kind}_DIR={home}" for kind in ("CONFIG", "DATA", "RUNTIME")]
    return ["env", *folders, BIN / "jupyter-server"]


def uvicorn_command(app: str, port: object) -> Command:
    return [sys.executable, "-m", "uvicorn", app, "--port", str(port), "--no-access-log"]


def family(server: Running) -> list[psutil.Process]:
    parent = psutil.Process(server.pid)
    return [parent, *parent.children(recursive=True)]


@contextmanager
def started(command: Command, port: int | None = None) -> Iterator[Running]:
    """With a `port`, the server has no login. Otherwise it prints a link."""
    server = Running(command, cwd=ROOT)
    try:
        if port is None:
            port = server.wait_for_links().port
        else:
            server.authority = f"127.0.0.1:{port}"
        eventually(lambda: accepts(port))
        yield server
    finally:
        processes = family(server)
        server.stop()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
