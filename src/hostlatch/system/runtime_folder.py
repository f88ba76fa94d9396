"""The owner-only folder in which running tools can be found."""

import os
import sys
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.system.files import is_own_private_folder, make_private_folder

VARIABLE = "HOSTLATCH_RUNTIME_DIR"
# A socket's path is limited to 104 bytes on macOS and 108 on Linux. Windows keeps none in there.
_MAX_FOLDER_BYTES = 75


def runtime_folder() -> Path:
    return prepared(Path(os.environ.get(VARIABLE) or _usual_folder()).absolute())


def prepared(folder: Path) -> Path:
    """Create the folder if it is missing, and refuse one that another user could have planted."""
    try:
        make_private_folder(folder)
        if not is_own_private_folder(folder):
            problem = "is not a folder of your own, or is open to other users"
        elif sys.platform != "win32" and len(bytes(folder)) > _MAX_FOLDER_BYTES:
            problem = "has too long a path for a socket"
        else:
            return folder
    except OSError as error:
        problem = f"cannot be created ({error.strerror})"
    raise unusable(folder, problem)


def unusable(folder: Path, problem: str) -> HostlatchError:
    return HostlatchError(f"{folder} {problem}. Set {VARIABLE} to a short path that only you use.")


def _usual_folder() -> Path:
    if sys.platform == "win32":
        from platformdirs import user_data_path

        return user_data_path("hostlatch", appauthor=False) / ".running"
    else:
        # Not $XDG_RUNTIME_DIR or $TMPDIR: they differ between one user's shells, and the first
        # is deleted at logout.
        return Path(f"/tmp/hostlatch-{os.geteuid()}")
