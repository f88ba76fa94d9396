"""Deleting the signing record and restarting, without the restart."""

from pathlib import Path

from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import replace_secret
from hostlatch.errors import HostlatchError
from hostlatch.instances import directory
from hostlatch.instances.control import Instance, survey
from hostlatch.storage.home import CREDENTIALS_FILE, resolve_home


def find_home(
    name: str | None, port: int | None, home: str | None, *, idle: tuple[str, str | None]
) -> Path:
    """`idle` is the name and home to use if no running instance matches."""
    if home is not None:
        return resolve_home(idle[0], home)
    found = survey()
    running = directory.matching(found, name, port)
    homes = {instance.home for instance in running}
    if len(homes) > 1:
        raise directory.ambiguous(running)
    if not homes and port is not None:
        raise directory.no_match(found)
    return resolve_home(idle[0], homes.pop() if homes else idle[1])


def revoke(home: Path) -> list[Instance]:
    """Return the running instances that took the new secret."""
    if not (home / CREDENTIALS_FILE).exists() and not _running_on(home):
        raise HostlatchError(f"{home} holds no login. Check the name, or give --home.")
    replace_secret(FileCredentials(home))
    # Looked up after the write, so that an instance which was just starting is not missed.
    found = survey()
    renewed = [instance for instance in found.instances if instance.home == str(home)]
    problems = [directory.describe_silent(found)] if found.silent_pids else []
    for instance in renewed:
        try:
            instance.ask("revoke")
        except HostlatchError as error:
            problems.append(f"{instance}: {error}")
    if problems:
        raise HostlatchError(
            f"The secret was replaced, but old logins may still work. {' '.join(problems)}"
        )
    return renewed


def _running_on(home: Path) -> bool:
    return any(instance.home == str(home) for instance in survey().instances)
