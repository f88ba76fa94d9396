"""Replaces a file so that a reader, or a crash, finds the old content or the new."""

import os
from pathlib import Path

from hostlatch.system import files


def write_atomically(path: Path, content: bytes) -> None:
    """Write through links, and leave the file owner-only. The caller holds the writers' lock."""
    path = Path(os.path.realpath(path))
    # One fixed name, safe under the lock: killed writers leave no growing pile of secrets.
    draft = path.with_name(f"{path.name}.hostlatch-draft")
    files.remove(draft)
    try:
        with files.create_private(draft) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        files.replace(draft, path)
    finally:
        files.remove(draft)
