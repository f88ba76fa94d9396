"""What an app tells the policy about its paths."""

import re
from collections.abc import Iterable
from typing import Protocol

from hostlatch.errors import HostlatchError

# No escape, backslash, semicolon, empty segment or dot segment: nothing that two parsers
# could read as two different paths.
_PLAIN_PATH = re.compile(r"(?:/(?!\.+(?:/|\Z))[\w.~@+=,-]+)*/?", re.ASCII)


class Paths(Protocol):
    @property
    def owns_token_parameter(self) -> bool:
        """Whether the app may have a `/?token=` of its own."""

    def is_api(self, path: str) -> bool:
        """Whether `path` is never a page: no other site may link to it, and it gets no HTML."""

    def is_public(self, path: str) -> bool:
        """Whether a GET or HEAD of `path` needs no cookie, if it is plain and was sent so."""


def is_plain_path(path: str) -> bool:
    return _PLAIN_PATH.fullmatch(path) is not None


class PublicPaths:
    """Someone else's app, with exact paths such as `/health` and folders such as `/static/*`."""

    owns_token_parameter = True

    def __init__(self, patterns: Iterable[str]) -> None:
        if isinstance(patterns, str):
            raise HostlatchError("public takes a list of paths, not one string.")
        checked = [_checked_pattern(pattern) for pattern in patterns]
        self._exact = frozenset(path for path in checked if not path.endswith("*"))
        self._folders = tuple(path[:-1] for path in checked if path.endswith("*"))

    def is_api(self, path: str) -> bool:
        return False

    def is_public(self, path: str) -> bool:
        return path in self._exact or path.startswith(self._folders)


def _checked_pattern(pattern: str) -> str:
    path = pattern[:-1] if pattern.endswith("/*") else pattern
    if pattern in ("", "/*") or not is_plain_path(path):
        raise HostlatchError(
            f"{pattern!r} is not a valid public path. Give a plain path such as /health, "
            "or a folder below the root such as /static/*."
        )
    return pattern
