"""The commands that talk to running instances."""

import json
from collections.abc import Callable

import click

from hostlatch.cli.launching import WEB, web_home
from hostlatch.errors import HostlatchError
from hostlatch.instances import control, directory
from hostlatch.launch import browser
from hostlatch.launch.links import Links


def _selector(command: Callable[..., None]) -> Callable[..., None]:
    port = click.option("--port", type=int, help="Choose among instances of one name.")
    return click.argument("name", required=False)(port(command))


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_instances(as_json: bool) -> None:
    """List your running instances."""
    found = control.survey()
    rows = [{"name": each.name, "port": each.port, "pid": each.pid} for each in found.instances]
    if as_json:
        click.echo(json.dumps(rows))
    elif rows:
        width = max(len("NAME"), *(len(each.name) for each in found.instances))
        click.echo(f"{'NAME':{width}}  PORT   PID")
        for each in found.instances:
            click.echo(f"{each.name:{width}}  {each.port:<5}  {each.pid}")
    else:
        click.echo("Nothing is running.")
    if found.silent_pids:
        click.echo(directory.describe_silent(found), err=True)


@click.command()
@_selector
@click.option("--numeric", is_flag=True, help="Print only the 127.0.0.1 URL, for scripts.")
def url(name: str | None, port: int | None, numeric: bool) -> None:
    """Print an instance's launch URLs again."""
    links = Links(**directory.one_instance(name, port).ask("links"))
    click.echo(links.numeric if numeric else links.announcement().rstrip())


@click.command("open")
@_selector
def open_instance(name: str | None, port: int | None) -> None:
    """Open an instance in your browser, signed in."""
    instance = directory.one_instance(name, port)
    exposed = browser.argv_is_exposed()
    target = instance.ask("redirect") if exposed else instance.ask("links")["private"]
    if not browser.start_browser(target):
        raise HostlatchError("Found no browser. Run `hostlatch url` and open the link yourself.")
    click.echo(f"Opened {instance}.")


@click.command()
@_selector
def reload(name: str | None, port: int | None) -> None:
    """Make an instance read its settings and secret again."""
    instance = directory.one_instance(name, port)
    try:
        instance.ask("reload")
    except HostlatchError as error:
        raise HostlatchError(f"{instance} goes on unchanged. {error}") from None
    click.echo(f"Reloaded {instance}.")


@click.command()
@_selector
@click.option("--home", metavar="FOLDER", help="Revoke the logins of this home.")
def revoke(name: str | None, port: int | None, home: str | None) -> None:
    """End every login and launch URL of a tool."""
    from hostlatch.instances import revocation

    idle_home = web_home() if name in (None, WEB) else None
    folder = revocation.find_home(name, port, home, idle=(name or WEB, idle_home))
    renewed = revocation.revoke(folder)
    click.echo(f"Replaced the signing secret in {folder}.")
    for instance in renewed:
        click.echo(f"Signed everyone out of {instance}. To get in: hostlatch open {instance.name}")
    click.echo("A server that hostlatch did not launch keeps its old logins until you restart it.")


COMMANDS = [list_instances, url, open_instance, reload, revoke]
