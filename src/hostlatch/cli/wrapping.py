"""The commands for tools that cannot be edited."""

from typing import Any

import click

from hostlatch.cli.launching import launch_options, public_option
from hostlatch.errors import HostlatchError
from hostlatch.system import IS_WINDOWS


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
@click.option("--namespace", is_flag=True, help="Give the tool a network of its own, not a guard.")
def run(command: tuple[str, ...], **options: Any) -> None:
    """Run a tool so that it can be reached only through the login.

    In COMMAND, {port} becomes a free port and {socket} a private Unix socket. On Linux, every TCP
    port that the tool opens is closed to other programs. macOS needs {socket}.
    """
    _require_posix("run")
    from hostlatch.wrap.runner import RunOptions, run_wrapped

    raise SystemExit(run_wrapped(command, RunOptions(**options)))


class _WithCommand(click.Command):
    """click drops the `--`, which alone tells an optional NAME from the command's first word."""

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        own = words[: words.index("--")] if "--" in words else words
        command = words[len(own) + 1 :]
        if not command and not set(own) & set(context.help_option_names):
            raise click.UsageError("Put the command after --: hostlatch exec [NAME] -- COMMAND")
        rest = super().parse_args(context, own)
        context.params["command"] = command
        return rest


@click.command("exec", cls=_WithCommand)
@click.argument("name", metavar="[NAME] -- COMMAND...", required=False)
@click.option("--port", type=int, help="Choose among instances of one name.")
def exec_command(name: str | None, port: int | None, command: list[str]) -> None:
    """Run a command that may reach a wrapped tool's own ports."""
    _require_posix("exec")
    from hostlatch.wrap.guest import become

    become(command, name, port)


def _require_posix(subcommand: str) -> None:
    if IS_WINDOWS:
        raise HostlatchError(
            f"`hostlatch {subcommand}` needs Linux or macOS. On Windows, use it inside WSL, or "
            "use `hostlatch serve` for a Python app."
        )


COMMANDS = [run, exec_command]
