"""The peers that only the benchmarks run, and starting and ending a server."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import TimeoutExpired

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


def caddy_command(home: Path, port: int, tool_port: int) -> Command:
    home.mkdir()
    # Both proxies may keep an idle connection for each of wrk's, as hostlatch does.
    (home / "Caddyfile").write_text(
        f"""{{
            admin off
        }}
        http://127.0.0.1:{port} {{
            bind 127.0.0.1
            reverse_proxy 127.0.0.1:{tool_port} {{
                transport http {{
                    keepalive_idle_conns_per_host 64
                }}
            }}
        }}"""
    )
    folders = [f"XDG_{kind}_HOME={home}" for kind in ("CONFIG", "DATA")]
    return ["env", *folders, "caddy", "run", "--config", home / "Caddyfile"]


def nginx_command(home: Path, port: int, tool_port: int) -> Command:
    home.mkdir()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (home / "nginx.conf").write_text(
        f"""daemon off;
        master_process off;
        pid nginx.pid;
        events {{}}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            map $http_upgrade $hop {{ default upgrade; "" ""; }}
            upstream tool {{ server 127.0.0.1:{tool_port}; keepalive 64; }}
            server {{
                listen 127.0.0.1:{port};
                location / {{
                    proxy_pass http://tool;
                    proxy_http_version 1.1;
                    proxy_buffering off;
                    proxy_buffer_size 256k;
                    proxy_buffers 4 256k;
                    proxy_set_header Upgrade $http_upgrade;
                    proxy_set_header Connection $hop;
                }}
            }}
        }}"""
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    return [program, "-p", home, "-c", "nginx.conf", "-e", "stderr"]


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
        with suppress(TimeoutExpired):  # Jupyter sometimes does not end when asked.
            server.stop()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
