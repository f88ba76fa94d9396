"""The commands that talk to running instances."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from hostlatch.cli.launching import WEB, web_home
from hostlatch.errors import HostlatchError
from hostlatch.instances import control, directory
from hostlatch.launch.links import Links


def selector(command: Callable[..., None]) -> Callable[..., None]:
    port = click.option("--port", type=int, help="Choose among instances of one name.")
    return click.argument("name", required=False)(port(command))


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_instances(as_json: bool) -> None:
    """List your running instances."""
    found = control.survey()
    rows = [_row(instance) for instance in found.instances]
    click.echo(json.dumps(rows) if as_json else _table(rows) if rows else "Nothing is running.")
    if found.silent_pids:
        click.echo(directory.describe_silent(found), err=True)


def _row(instance: control.Instance) -> dict[str, object]:
    return {
        "name": instance.name,
        "port": instance.port,
        "pid": instance.pid,
        "state": "ready" if instance.ready else "starting",
        "folder": instance.folder,
        "command": instance.command,
    }


def _table(rows: list[dict[str, object]]) -> str:
    lines = [list(map(str.upper, rows[0])), *(list(map(_cell, row.values())) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    """A folder or an argument may hold line breaks and terminal codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(value))


@click.command()
@selector
@click.option("--numeric", is_flag=True, help="Print only the 127.0.0.1 URL, for scripts.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def url(name: str | None, port: int | None, numeric: bool, as_json: bool) -> None:
    """Print an instance's launch URLs again."""
    from hostlatch.launch import printing, ssh

    if numeric and as_json:
        raise click.UsageError("Give --numeric or --json, not both. The JSON has both URLs.")
    instance = directory.one_instance(name, port)
    links = Links(**instance.ask("links"))
    if numeric:
        printing.print_secret(links.numeric)
    elif as_json:
        printing.print_secret(links.as_json(instance.port, instance.pid))
    else:
        printing.print_secret(links.as_text())
        if ssh.is_remote_shell():
            printing.say(ssh.tunnel_advice(instance.port))


@click.command("open")
@selector
def open_instance(name: str | None, port: int | None) -> None:
    """Open an instance in your browser, signed in."""
    from hostlatch.system.desktop import open_page

    instance = directory.one_instance(name, port)
    if not open_page(Path(instance.ask("hand-off"))):
        raise HostlatchError("No browser opened. Run `hostlatch url` and open the link yourself.")
    click.echo(f"Opened {instance}.")


@click.command()
@selector
def cookie(name: str | None, port: int | None) -> None:
    """Print a Cookie header's value, for the 127.0.0.1 address."""
    from hostlatch.launch.client import sign_in
    from hostlatch.launch.printing import print_secret

    print_secret(sign_in(Links(**directory.one_instance(name, port).ask("links"))))


@click.command()
@selector
def stop(name: str | None, port: int | None) -> None:
    """End an instance, and wait until it has gone."""
    instance = directory.one_instance(name, port)
    instance.stop()
    click.echo(f"Stopped {instance}.")


@click.command()
@selector
def reload(name: str | None, port: int | None) -> None:
    """Make an instance read its settings and secret again."""
    instance = directory.one_instance(name, port)
    try:
        instance.ask("reload")
    except HostlatchError as error:
        raise HostlatchError(f"{instance} goes on unchanged. {error}") from None
    click.echo(f"Reloaded {instance}.")


@click.command()
@selector
@click.option("--home", metavar="FOLDER", help="Revoke the logins of this home.")
def revoke(name: str | None, port: int | None, home: str | None) -> None:
    """End every login and launch URL of a tool."""
    from hostlatch.instances import revocation

    idle_home = web_home() if name in (None, WEB) else None
    folder = revocation.find_home(name, port, home, idle=(name or WEB, idle_home))
    renewed = revocation.revoke(folder)
    click.echo(f"Every login and link of {folder} has ended.")
    for each in renewed:
        click.echo(f"{each} has a new link. To get in: hostlatch open --port {each.port}")


COMMANDS = [list_instances, url, open_instance, cookie, stop, reload, revoke]
