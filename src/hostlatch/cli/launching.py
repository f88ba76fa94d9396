"""The commands that start something."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

WEB = "web"

_LAUNCH_OPTIONS = [
    click.option(
        "--port",
        type=int,
        help="0 picks any.  [default: last time's, else 3080, else the next free one]",
    ),
    click.option(
        "--host", metavar="ADDRESS", help="A loopback address.  [default: 127.0.0.1, ::1]"
    ),
    click.option(
        "--no-open",
        "open_browser",
        is_flag=True,
        callback=lambda _context, _option, given: not given,
        help="Do not open a browser.",
    ),
    click.option("--home", metavar="FOLDER", help="Where the secret and the settings are kept."),
    click.option("--name", metavar="NAME", help="Names the instance, its home and its hostname."),
    click.option(
        "--trusted-host",
        "trusted_hosts",
        metavar="HOST[:PORT]",
        multiple=True,
        callback=lambda _context, _option, hosts: list(hosts) or None,
        help="Also answer to this name. Repeatable.",
    ),
    click.option(
        "--cookie-max-age-days",
        type=float,
        metavar="DAYS",
        help="How long a login lasts.  [default: 30]",
    ),
    click.option("--path", metavar="/PATH", help="Where the launch link leads.  [default: /]"),
    click.option("--title", metavar="TEXT", help="What the sign-in page calls the tool."),
    click.option("--advice", metavar="TEXT", help="How the sign-in page says to get a link."),
    click.option(
        "--json",
        "output",
        is_flag=True,
        callback=lambda _context, _option, given: "json" if given else "text",
        help="Print the links as one line of JSON.",
    ),
]

public_option = click.option(
    "--public",
    metavar="PATH",
    multiple=True,
    help="Serve GET /PATH, or /FOLDER/*, without a login. Repeatable.",
)


def launch_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_LAUNCH_OPTIONS):
        command = option(command)
    return command


def web_home() -> str | None:
    return os.environ.get("DSH_HOME") or None


@click.command()
@launch_options
def web(home: str | None, **options: Any) -> None:
    """Start a browser console for this machine."""
    from hostlatch.host import Host
    from hostlatch.launch.serving import serve

    serve(Host(WEB, console=True), home=web_home() if home is None else home, **options)


@click.command()
@click.argument("target", metavar="MODULE:APP")
@launch_options
@public_option
@click.option("--reload", is_flag=True, help="Restart the app when a Python file changes.")
def serve(target: str, name: str | None, reload: bool, **options: Any) -> None:
    """Serve an ASGI app, a WSGI app or a Host behind the login."""
    if reload:
        from hostlatch.launch.options import LaunchOptions
        from hostlatch.launch.reloading.supervisor import serve_reloading

        raise SystemExit(serve_reloading(target, LaunchOptions(name=name, **options)))

    from hostlatch.launch import apps, serving
    from hostlatch.targets import default_name, import_target

    app = import_target(target)
    serving.serve(app, name=apps.name_for(app, name, default_name(target)), **options)


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.argument("target", metavar="[MODULE:HOST]", required=False)
@click.option("--pyodide", metavar="PATH_OR_URL", help="A folder is copied, for use offline.")
def preview(folder: Path, target: str | None, pyodide: str | None) -> None:
    """Write a Host as a static site that runs in the browser."""
    from hostlatch.preview.builder import build

    size = build(folder, target, pyodide)
    click.echo(f"Wrote {size / 1e6:.1f} MB to {folder}. To try it:")
    click.echo(f"python -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(folder))}")


COMMANDS = [web, serve, preview]
