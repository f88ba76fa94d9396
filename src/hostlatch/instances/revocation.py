"""What `hostlatch revoke` does: finds the home that is meant, and ends its logins."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hostlatch.activation.revocations import Revocations
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import replace_secret
from hostlatch.errors import HostlatchError
from hostlatch.instances import directory
from hostlatch.instances.control import Instance, survey
from hostlatch.storage.home import CREDENTIALS_FILE, StrPath, resolve_home
from hostlatch.system import channel

# A running tool puts its control socket back within this time, if it was deleted.
_SOCKET_RETURNS_SECONDS = 2 * channel.CHECK_SECONDS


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

    The result is the instances that have shown a new link.
    """
    running = _running_on(home)
    if not (home / CREDENTIALS_FILE).exists() and not running:
        raise HostlatchError(f"{home} holds no login. Check the name, or give --home.")
    before = _links_of(running)
    credentials = FileCredentials(home)
    replace_secret(credentials)
    Revocations(credentials.location).record()
    after = _links_of(running)
    # Each tool brings its own hostlatch, and an old one does not watch the marker.
    if deaf := [str(each) for each, links in after.items() if links == before.get(each)]:
        raise HostlatchError(
            f"The secret was replaced, but old logins still work at {', '.join(deaf)}. Restart it."
        )
    return list(after)


def _links_of(instances: list[Instance]) -> dict[Instance, object]:
    links = {}
    for instance in instances:
        with suppress(HostlatchError):  # It is still starting, or has just ended.
            links[instance] = instance.ask("links")
    return links


def _running_on(home: Path) -> list[Instance]:
    def real_file(folder: StrPath) -> str:
        return os.path.realpath(Path(folder, CREDENTIALS_FILE))

    running = survey().instances
    return [each for each in running if each.home and real_file(each.home) == real_file(home)]
