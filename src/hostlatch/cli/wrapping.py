"""The commands for tools that cannot be edited."""

from typing import Any

import click

from hostlatch.cli.launching import launch_options, public_option


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@launch_options
@public_option
@click.option(
    "--upstream-port",
    type=click.IntRange(1, 65535),
    help="The tool's HTTP port, if it has several.",
)
@click.option("--keep-host", is_flag=True, help="Show the tool the browser's own Host and Origin.")
def run(command: tuple[str, ...], **options: Any) -> None:
    """Run a tool so that it can be reached only through the login.

    {socket} in COMMAND becomes a private Unix socket. Without it, on Linux, the tool gets a
    network namespace of its own.
    """
    from hostlatch.wrap.runner import RunOptions, run_wrapped

    raise SystemExit(run_wrapped(command, RunOptions(**options)))


COMMANDS = [run]
