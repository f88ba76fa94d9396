"""The owner-only folder for Unix sockets."""

import os
import stat
from pathlib import Path

from hostlatch.errors import HostlatchError

VARIABLE = "HOSTLATCH_RUNTIME_DIR"
# A socket's path is limited to 104 bytes on macOS and 108 on Linux.
_MAX_FOLDER_BYTES = 75


def runtime_folder() -> Path:
    # Not $XDG_RUNTIME_DIR or $TMPDIR: they differ between one user's shells, and the first is
    # deleted at logout. `revoke` must find every instance.
    folder = Path(os.environ.get(VARIABLE) or f"/tmp/hostlatch-{os.geteuid()}").absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError as error:
        problem = f"cannot be created ({error.strerror})"
    else:
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
            problem = "is not a folder of your own"
        elif status.st_mode & 0o077:
            problem = "is open to other users"
        elif len(bytes(folder)) > _MAX_FOLDER_BYTES:
            problem = "has too long a path for a socket"
        else:
            return folder
    raise HostlatchError(f"{folder} {problem}. Set {VARIABLE} to a short path that only you use.")
