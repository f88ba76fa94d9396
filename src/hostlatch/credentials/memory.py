import threading
from collections.abc import Callable, Mapping

from hostlatch.credentials.provider import Record


class MemoryCredentials:
    """Credentials that end with the process: for tests and the preview."""

    location = "the in-memory credentials"

    def __init__(self) -> None:
        self._refs: dict[str, str] = {}
        self._records: dict[str, Record | None] = {}
        self._lock = threading.Lock()

    def refs(self) -> Mapping[str, str]:
        return self._refs

    def set_ref(self, name: str, value: str | None) -> None:
        if value is None:
            self._refs.pop(name, None)
        else:
            self._refs[name] = value

    def record(self, key: str) -> Record | None:
        return self._records.get(key)

    def update_record(
        self, key: str, change: Callable[[Record | None], Record | None]
    ) -> Record | None:
        with self._lock:
            self._records[key] = record = change(self._records.get(key))
        return record
