"""Settings in `<home>/hostlatch-settings.yaml`."""

from collections.abc import Callable, Mapping
from pathlib import Path

from hostlatch.host.services.settings import Values
from hostlatch.storage.home import SETTINGS_FILE
from hostlatch.storage.yaml_file import Sections, YamlFile, entries_of
from hostlatch.storage.yaml_tree import ContentError


class FileSettings:
    def __init__(self, home: Path) -> None:
        self._file = YamlFile(home / SETTINGS_FILE, _interpret, private=False)
        self.location = str(self._file.path)

    def read(self) -> Mapping[str, Values]:
        return self._file.read()

    def update(self, namespace: str, change: Callable[[Values], Values]) -> None:
        self._file.update("settings", namespace, lambda stored: change(stored or {}) or None)


def _interpret(sections: Sections) -> dict[str, Values]:
    for name, node in sections.items():
        if name not in ("version", "settings"):
            raise ContentError("indent this under 'settings:'", (node.key or node).start)
    return {
        name: {key: entry.value for key, entry in entries_of(node, "a namespace").items()}
        for name, node in entries_of(sections.get("settings"), "settings").items()
    }
