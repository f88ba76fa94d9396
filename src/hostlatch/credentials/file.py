"""`<home>/.credentials.yaml`, in the format that dsh uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostlatch.credentials.provider import REF_NAME, Record
from hostlatch.storage.home import CREDENTIALS_FILE
from hostlatch.storage.yaml_file import Sections, YamlFile, entries_of
from hostlatch.storage.yaml_tree import ContentError


@dataclass(frozen=True, repr=False)
class _Content:
    refs: dict[str, str]
    records: dict[str, Record]


class FileCredentials:
    def __init__(self, home: Path) -> None:
        self._file = YamlFile(home / CREDENTIALS_FILE, _interpret, private=True)
        self.location = str(self._file.path)

    def refs(self) -> Mapping[str, str]:
        return self._file.read().refs

    def set_ref(self, name: str, value: str | None) -> None:
        self._file.update("refs", name, lambda _: value)

    def record(self, key: str) -> Record | None:
        return self._file.read().records.get(key)

    def update_record(
        self, key: str, change: Callable[[Record | None], Record | None]
    ) -> Record | None:
        record: Record | None = self._file.update("records", key, change)
        return record


def _interpret(sections: Sections) -> _Content:
    content = _Content({}, {})
    for name, node in entries_of(sections.get("refs"), "refs").items():
        if not REF_NAME.fullmatch(name):
            raise ContentError("name a ref like an environment variable", node.start)
        if not node.text or node.value is None:
            raise ContentError("give the ref a non-empty string, or remove it", node.start)
        # The text, not the typed value: whoever wrote `PIN: 0123` did not mean 123.
        content.refs[name] = node.text
    for key, node in entries_of(sections.get("records"), "records").items():
        if not isinstance(node.value, dict):
            raise ContentError("a record must hold 'kind:' and its fields; remove it", node.start)
        content.records[key] = node.value
    return content
