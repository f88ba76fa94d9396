"""A versioned YAML file: read without a lock, changed under one, replaced atomically."""

import codecs
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from hostlatch.errors import HostlatchError
from hostlatch.storage.atomic import write_atomically
from hostlatch.storage.lock import locked
from hostlatch.storage.yaml_edit import rewrite
from hostlatch.storage.yaml_tree import ContentError, Node, parse
from hostlatch.system.files import make_private_folder, open_to_read, require_private

MAX_FILE_BYTES = 8 * 1024 * 1024
VERSION = 1

T = TypeVar("T")
Sections = dict[str, Node]


@dataclass(frozen=True, repr=False)
class _Snapshot(Generic[T]):
    raw: bytes
    text: str
    root: Node | None
    content: T

    @property
    def data(self) -> dict[str, Any]:
        return (self.root and self.root.value) or {}


class YamlFile(Generic[T]):
    """`interpret` turns the top-level entries into content, or raises ContentError."""

    def __init__(self, path: Path, interpret: Callable[[Sections], T], *, private: bool) -> None:
        self.path = path
        self._interpret = interpret
        self._private = private
        self._empty = self._latest = self._parse(b"")

    def read(self) -> T:
        try:
            return self._load().content
        except FileNotFoundError:
            return self._empty.content
        except OSError as error:
            raise self._refused("read", error) from None

    def update(self, section: str, key: str, change: Callable[[Any], Any]) -> Any:
        """Replace one entry by `change(entry)` and return that. None stands for no entry."""
        with self._writing():
            try:
                old = self._load()
            except FileNotFoundError:
                old = self._empty
            entries = dict(old.data.get(section) or {})
            before = entries.get(key)
            entries[key] = after = change(before)
            if after != before:
                if after is None:
                    del entries[key]
                self._store(old, {"version": VERSION, **old.data, section: entries})
            return after

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            make_private_folder(self.path.parent)
            with locked(self.path):
                yield
        except OSError as error:
            raise self._refused("write", error) from None

    def _refused(self, action: str, error: OSError) -> HostlatchError:
        return HostlatchError(
            f"Cannot {action} {self.path}: {error.strerror}. "
            "Check the folder's owner, permissions and free space, or choose another with --home."
        )

    def _load(self) -> _Snapshot[T]:
        # Always opened, never judged by `stat`: NFS may answer that from a cache a minute old.
        with open_to_read(self.path) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise HostlatchError(f"{self.path} is not a regular file. Move it away.")
            if self._private:
                require_private(file, self.path)
            raw = file.read(min(status.st_size, MAX_FILE_BYTES) + 1)
        snapshot = self._latest
        if raw != snapshot.raw:
            self._latest = snapshot = self._parse(raw)
        return snapshot

    def _parse(self, raw: bytes) -> _Snapshot[T]:
        if len(raw) > MAX_FILE_BYTES:
            raise HostlatchError(
                f"{self.path} is limited to {MAX_FILE_BYTES >> 20} MiB. Remove some entries."
            )
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise HostlatchError(f"{self.path}, line {line}: save the file as UTF-8.") from None
        try:
            root = parse(text)
            return _Snapshot(raw, text, root, self._interpret(_sections(root)))
        except ContentError as error:
            line = len(f"{text[: error.offset]}.".splitlines())
            raise HostlatchError(f"{self.path}, line {line}: {error}.") from None

    def _store(self, old: _Snapshot[T], data: dict[str, Any]) -> None:
        bom = codecs.BOM_UTF8 if old.raw.startswith(codecs.BOM_UTF8) else b""
        raw = bom + rewrite(old.text, old.root, data).encode()
        try:
            new = self._parse(raw)
        except HostlatchError as error:
            raise HostlatchError(f"The change was not saved. With it: {error}") from None
        if new.data != data:
            raise HostlatchError(
                f"The change was not saved: it would alter other entries of {self.path}. "
                "Replace its YAML anchors by plain values."
            )
        write_atomically(self.path, raw)
        self._latest = new


def entries_of(node: Node | None, what: str) -> Sections:
    if node is None or node.value is None:
        return {}
    if not isinstance(node.value, dict):
        raise ContentError(f"{what} must hold 'name: value' lines", node.start)
    return node.children


def _sections(root: Node | None) -> Sections:
    sections = entries_of(root, "the file")
    if sections:
        version = sections.get("version")
        if version is None:
            raise ContentError(f"add 'version: {VERSION}' as the first line")
        if version.text != str(VERSION) and (version.value is True or version.value != VERSION):
            raise ContentError(
                f"unknown version; this hostlatch reads version {VERSION}, so upgrade it",
                version.start,
            )
    return sections
