"""Writes the site, and never over a file that an earlier build did not write."""

import json
from hashlib import sha256
from pathlib import Path

from hostlatch.errors import HostlatchError

MANIFEST = "hostlatch-preview/manifest.json"


def write_site(folder: Path, files: dict[str, bytes]) -> None:
    for stale in replaceable_files(folder):
        stale.unlink()
    digests = {name: sha256(content).hexdigest() for name, content in files.items()}
    # The manifest first, so that the next build knows the files of an interrupted one.
    for name, content in {MANIFEST: json.dumps(digests, indent=1).encode(), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def replaceable_files(folder: Path) -> list[Path]:
    """Return what an earlier build left in `folder`. Raise if it holds anything else."""
    if folder.exists() and not folder.is_dir():
        raise HostlatchError(f"{folder} is not a folder. Name a new or empty one.")
    try:
        digests = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        digests = {}
    ours = []
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if _is_the_publishers(name):
            continue
        if path.is_symlink() or not (path.is_dir() or _is_unchanged(path, name, digests)):
            raise HostlatchError(
                f"{folder} holds {name}, which is not as `hostlatch preview` wrote it. "
                "Name a new or empty folder."
            )
        if not path.is_dir():
            ours.append(path)
    return ours


def _is_the_publishers(name: str) -> bool:
    """`.nojekyll`, `.git` and the like stay as they are. A build writes no such name."""
    return name.startswith(".") or name in ("CNAME", "_headers", "_redirects")


def _is_unchanged(path: Path, name: str, digests: dict[str, str]) -> bool:
    if name == MANIFEST:
        return bool(digests)
    return name in digests and sha256(path.read_bytes()).hexdigest() == digests[name]
