"""`hostlatch exec`: this process is let in, and then becomes the command.

So signals, job control and the exit status are the command's own, with nothing in between.
"""

import os
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

from hostlatch.errors import HostlatchError
from hostlatch.instances import directory
from hostlatch.instances.control import Instance, survey
from hostlatch.wrap import opening
from hostlatch.wrap.command import require_program
from hostlatch.wrap.doors import DOORS
from hostlatch.wrap.doors.door import Site

if sys.platform == "win32":
    raise ImportError("needs Linux or macOS")


def become(command: list[str], name: str | None, port: int | None) -> NoReturn:
    require_program(command)
    instance, answer = _wrapped_tool(name, port)
    site = Site.from_facts(answer["site"])
    try:
        DOORS[answer["door"]].enter(site, command)
    except OSError as error:
        raise HostlatchError(f"Cannot get in to {instance}: {error.strerror or error}.") from None
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, os.environ | opening.environment(site.scratch))
    except OSError as error:
        raise HostlatchError(f"Cannot run {command[0]!r}: {error.strerror}.") from None


def _wrapped_tool(name: str | None, port: int | None) -> tuple[Instance, Any]:
    """Return the instance that is meant, and what it says about its door."""
    found = survey()
    if not (matching := directory.matching(found, name, port)):
        raise directory.no_match(found)
    answers = {}
    for instance in matching:
        with suppress(HostlatchError):  # Only `run` knows the question.
            answers[instance] = instance.ask("door")
    if len(answers) > 1:
        raise directory.ambiguous(list(answers))
    if not answers:
        raise HostlatchError(
            f"{matching[0]} was not started by `hostlatch run`, so it has no ports of its own. "
            "A script can sign in with `hostlatch cookie`."
        )
    return answers.popitem()
