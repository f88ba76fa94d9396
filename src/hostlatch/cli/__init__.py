"""The `hostlatch` command: arguments and exit codes only.

Each command imports what it runs, so that the others stay quick to start.
"""

from typing import Any

import click

from hostlatch import __version__
from hostlatch.cli import instances, launching, wrapping
from hostlatch.errors import HostlatchError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except HostlatchError as error:
            raise click.ClickException(str(error)) from None
        except click.UsageError as error:
            error.ctx = None  # One line, without the usage text.
            raise

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[*launching.COMMANDS, *wrapping.COMMANDS, *instances.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="hostlatch", message="%(prog)s %(version)s")
def main() -> None:
    """Launch-token login for local web tools."""
