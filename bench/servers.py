"""hostlatch and its peers, started as their users start them."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.processes import BIN, HOSTLATCH, ROOT, Running, accepts, eventually, free_port

Command = list[object]


def hostlatch_command(home: Path, subcommand: str, *arguments: object) -> Command:
    return [HOSTLATCH, subcommand, "--no-open", "--port", 0, "--home", home, *arguments]


def dsh_command(home: Path) -> Command:
    settings = [f"DSH_HOME={home}", "DSH_TELEMETRY_DISABLED=1"]
    return ["env", *settings, BIN / "dsh", "web", "--no-open", "--port", free_port()]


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
    """With a `port`, the server has no login. Otherwise it prints a link, and we sign in."""
    server = Running(command, cwd=ROOT)
    try:
        if port is None:
            server.wait_for_links()
            eventually(lambda: accepts(server.port))
            cookies = httpx.get(server.url).headers.get_list("set-cookie")
            server.cookie = "; ".join(cookie.partition(";")[0] for cookie in cookies)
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
