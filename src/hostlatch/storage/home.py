"""A tool's name, the folder that it selects, and the files in there."""

import os
import re
from pathlib import Path

from hostlatch.errors import HostlatchError

StrPath = str | os.PathLike[str]

CREDENTIALS_FILE = ".credentials.yaml"
# A name of our own, so that a home can be shared with dsh.
SETTINGS_FILE = "hostlatch-settings.yaml"

# With the private hostname's suffix, 50 characters fill a DNS label.
MAX_NAME_LENGTH = 50
_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{MAX_NAME_LENGTH - 1}}}")


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise HostlatchError(
            f"{name!r} is not a usable name. Use up to {MAX_NAME_LENGTH} ASCII letters, digits, "
            "'.', '_' or '-', starting with a letter or digit."
        )
    return name


def name_from(text: str) -> str:
    """Make a default name out of a module's or a command's."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[:MAX_NAME_LENGTH] or "app"


def resolve_home(name: str, home: StrPath | None) -> Path:
    if home is None:
        from platformdirs import user_data_path  # Absent in the preview's worker.

        home = user_data_path("hostlatch", appauthor=False) / checked_name(name)
    elif not os.fspath(home):
        raise HostlatchError("The home folder is an empty string. Name a folder or leave it out.")
    return Path(os.path.realpath(os.path.expanduser(home)))
