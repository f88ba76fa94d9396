"""What `hostlatch revoke` does: finds the home that is meant, and ends its logins."""

import os
import time
from pathlib import Path

from hostlatch.activation.revocations import Revocations
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import replace_secret
from hostlatch.errors import HostlatchError
from hostlatch.instances import directory
from hostlatch.instances.control import Instance, survey
from hostlatch.storage.home import CREDENTIALS_FILE, StrPath, resolve_home

# A running tool puts its control socket back within this time, if it was deleted.
_SOCKET_RETURNS_SECONDS = 1.0


def find_home(
    name: str | None, port: int | None, home: str | None, *, idle: tuple[str, str | None]
) -> Path:
    """`idle` is the name and home to use if no running instance matches."""
    if home is not None:
        return resolve_home(idle[0], home)
    if not directory.matching(found := survey(), name, port):
        time.sleep(_SOCKET_RETURNS_SECONDS)
        found = survey()
    running = directory.matching(found, name, port)
    homes = {instance.home for instance in running}
    if len(homes) > 1:
        raise directory.ambiguous(running)
    # A tool that does not answer may be the one meant, on a home that only it knows.
    if not homes and (port is not None or found.silent_pids):
        raise directory.no_match(found)
    return resolve_home(idle[0], homes.pop() if homes else idle[1])


def revoke(home: Path) -> list[Instance]:
    """When this returns, no gate on the home's credentials file admits an old cookie or token.

    The result is the instances among those gates.
    """
    if not (home / CREDENTIALS_FILE).exists() and not _running_on(home):
        raise HostlatchError(f"{home} holds no login. Check the name, or give --home.")
    credentials = FileCredentials(home)
    replace_secret(credentials)
    Revocations(credentials.location).record()
    return _running_on(home)


def _running_on(home: Path) -> list[Instance]:
    def real_file(folder: StrPath) -> str:
        return os.path.realpath(Path(folder, CREDENTIALS_FILE))

    running = survey().instances
    return [each for each in running if each.home and real_file(each.home) == real_file(home)]
