"""Keys that a browser can store but never read back."""

import asyncio
import os
import re
from collections.abc import Mapping
from typing import Any

from hostlatch.credentials import CredentialProvider
from hostlatch.credentials.provider import REF_NAME
from hostlatch.host.registry import Registry
from hostlatch.host.wire import RemoteError

MAX_VALUE_LENGTH = 64 * 1024

# Keys such as hf_AbCd... are valid names, but no name goes on this long without a break.
_KEY_LIKE = re.compile(r"(?![A-Z]+(?:_|$))(?![a-z]+(?:_|$))(?<![A-Za-z0-9])[A-Za-z0-9]{20}")

_IN_FILE = {"configured": True, "source": "file", "writable": True}
_IN_ENVIRONMENT = {"configured": True, "source": "env", "writable": True}
_MISSING = {"configured": False, "writable": True}


class Credentials:
    def __init__(self, provider: CredentialProvider) -> None:
        self._provider = provider
        self._just_read: Mapping[str, str] | None = None

    def register(self, registry: Registry) -> None:
        registry.add_remote("credentials/describe", self._describe)
        registry.add_remote("credentials/list", self._list)
        registry.add_remote("credentials/set", self._set)
        registry.add_remote("credentials/unset", self._unset)

    def resolve(self, ref: str) -> str | None:
        return self._provider.refs().get(_checked(ref)) or os.environ.get(ref) or None

    def _stored_now(self) -> Mapping[str, str]:
        """Calls that the loop has already queued share one look at the file.

        Each of them arrived before that look, so none can get an outdated answer.
        """
        if self._just_read is None:
            self._just_read = self._provider.refs()
            asyncio.get_running_loop().call_soon(setattr, self, "_just_read", None)
        return self._just_read

    async def _describe(self, refs: list[str]) -> dict[str, Any]:
        stored = self._stored_now()
        described: dict[str, Any] = {}
        for ref in refs:
            if ref in stored:
                described[ref] = _IN_FILE
            else:
                described[ref] = _IN_ENVIRONMENT if os.environ.get(_checked(ref)) else _MISSING
        return described

    async def _list(self) -> dict[str, list[str]]:
        return {"refs": sorted(self._provider.refs())}

    def _set(self, ref: str, value: str) -> None:
        if not 0 < len(value) <= MAX_VALUE_LENGTH:
            problem = f"A value must have 1 to {MAX_VALUE_LENGTH} characters."
            raise RemoteError("gateway/bad-request", problem)
        if ref not in self._provider.refs():
            check_new_name(ref)
        self._provider.set_ref(ref, value)

    def _unset(self, ref: str) -> None:
        self._provider.set_ref(_checked(ref), None)


def check_new_name(ref: str) -> None:
    if _KEY_LIKE.search(_checked(ref)):
        raise _bad_name("That looks like a key, not like a name for one.")


def _checked(ref: str) -> str:
    if not REF_NAME.fullmatch(ref):
        raise _bad_name("That is not a valid name.")
    return ref


def _bad_name(problem: str) -> RemoteError:
    # The name is not quoted: it may be a key that was pasted into the wrong field.
    advice = "Name a credential like an environment variable, such as OPENAI_API_KEY."
    return RemoteError("gateway/bad-request", f"{problem} {advice}", {"invalid": "ref"})
