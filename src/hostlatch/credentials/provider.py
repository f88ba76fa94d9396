import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

REF_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

Record = dict[str, Any]


class CredentialProvider(Protocol):
    """Holds refs (named strings, such as API keys) and records (keyed `scope/id`)."""

    @property
    def location(self) -> str:
        """Where the credentials are, for error messages."""

    def refs(self) -> Mapping[str, str]: ...

    def set_ref(self, name: str, value: str | None) -> None:
        """Store a value, or remove the ref if `value` is None."""

    def record(self, key: str) -> Record | None: ...

    def update_record(
        self, key: str, change: Callable[[Record | None], Record | None]
    ) -> Record | None:
        """Atomically replace a record by `change(record)` and return that. None is no record."""
