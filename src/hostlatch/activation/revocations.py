"""The files through which `revoke` reaches every gate on one credentials file.

They lie beside the real file, so that they are shared however it is: by a symlink, by several
workers, or with another machine.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from hostlatch.errors import HostlatchError

# A gate looks this often, and trusts what it saw for no longer than this.
LOOK_EVERY_SECONDS = 0.25
TRUSTED_FOR_SECONDS = 0.6

Stamp = tuple[int, int] | None


class Revocations:
    def __init__(self, credentials_file: str) -> None:
        self._credentials_file = credentials_file

    def record(self) -> None:
        """Call this after the secret was replaced. It returns once no gate trusts the old one."""
        marker = self._beside("revoked")
        try:
            _append(marker, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
        except OSError as error:
            raise HostlatchError(
                f"The secret was replaced, but running tools keep their old logins: cannot write "
                f"{marker} ({error.strerror}). Restart them."
            ) from None
        time.sleep(TRUSTED_FOR_SECONDS)

    def stamp(self) -> Stamp:
        """Return a value that each revocation changes. It needs no free descriptor."""
        marker = self._beside("revoked")
        # NFS answers `stat` from a cache, unless the file and its folder were just opened.
        with suppress(OSError):
            os.scandir(marker.parent).close()
            marker.open("rb").close()
        try:
            status = marker.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def retire(self, lineage: str) -> None:
        """A worker that starts later may be given a revoked token by its server's own means."""
        if not self.is_retired(lineage):
            with suppress(OSError):  # This gate must go on refusing it, even on a read-only home.
                _append(self._beside("revoked-tokens"), lineage)

    def is_retired(self, lineage: str) -> bool:
        try:
            return lineage.encode() in self._beside("revoked-tokens").read_bytes()
        except FileNotFoundError:
            return False

    def _beside(self, suffix: str) -> Path:
        return Path(f"{os.path.realpath(self._credentials_file)}.{suffix}")


def _append(path: Path, line: str) -> None:
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())
