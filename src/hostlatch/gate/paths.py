"""What an app tells the policy about its paths."""

import re
from collections.abc import Iterable
from typing import Protocol

from hostlatch.errors import HostlatchError

# No escape, backslash, semicolon, empty segment or dot segment: nothing that two parsers
# could read as two different paths.
_PLAIN_PATH = re.compile(rb"(?:/(?!\.+(?:/|\Z))[\w.~@+=,-]+)*/?")


class Paths(Protocol):
    def is_api(self, path: str) -> bool:
        """Whether `path` is never a page: no other site may link to it, and it gets no HTML."""

    def is_public(self, path: str, raw_path: bytes | None) -> bool:
        """Whether a GET or HEAD of `path`, sent as `raw_path`, needs no cookie."""


class PublicPaths:
    """Exact paths such as `/health`, and folders such as `/static/*`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        if isinstance(patterns, str):
            raise HostlatchError("public takes a list of paths, not one string.")
        checked = [_checked_pattern(pattern) for pattern in patterns]
        self._exact = frozenset(path for path in checked if not path.endswith(b"*"))
        self._folders = tuple(path[:-1] for path in checked if path.endswith(b"*"))

    def is_api(self, path: str) -> bool:
        return False

    def is_public(self, path: str, raw_path: bytes | None) -> bool:
        raw_path = raw_path or path.encode(errors="replace")
        return (
            (raw_path in self._exact or raw_path.startswith(self._folders))
            and _PLAIN_PATH.fullmatch(raw_path) is not None
            and raw_path.decode() == path
        )


def _checked_pattern(pattern: str) -> bytes:
    raw = pattern.encode(errors="replace")
    path = raw[:-1] if raw.endswith(b"/*") else raw
    if raw in (b"", b"/*") or not _PLAIN_PATH.fullmatch(path):
        raise HostlatchError(
            f"{pattern!r} is not a valid public path. Give a plain path such as /health, "
            "or a folder below the root such as /static/*."
        )
    return raw
