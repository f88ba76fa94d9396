"""Changes a YAML text to hold new data, and leaves every byte that need not change."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from hostlatch.storage.yaml_tree import Node, plain_value

_Edit = tuple[int, int, str]
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLANK_REST_OF_LINE = re.compile(r"[ \t]*(\r\n|\r|\n|\Z)")
_COMMENT = re.compile(r"#[^\r\n]*")


def rewrite(text: str, root: Node | None, data: dict[str, Any]) -> str:
    editor = _Editor(text)
    if root is None or root.start == root.end:
        separator = editor.newline if text and text[-1] not in "\r\n" else ""
        return text + separator + editor.render(data, 0) + editor.newline
    if root.editable:
        edits = sorted(editor.edits(root, data))
    else:
        edits = [editor.replacement(root.start, root, data, 0)]
    pieces, position = [], 0
    for start, end, replacement in edits:
        pieces += [text[position:start], replacement]
        position = max(position, end)
    return "".join(pieces) + text[position:]


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML quotes what YAML 1.1 would misread. This adds 1.2's cases, and line breaks.
        quoted = plain_value(text) != text or not text.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if quoted else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        first_break = re.search(r"\r\n|\r|\n", text)
        self.newline = first_break[0] if first_break else "\n"

    def render(self, data: dict[str, Any], indent: int, comments: tuple[str, ...] = ()) -> str:
        block = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
        return (self.newline + " " * indent).join([*comments, *block.splitlines()])

    def edits(self, mapping: Node, data: dict[str, Any]) -> Iterator[_Edit]:
        indent = self._column(_entry_start(next(iter(mapping.children.values()))))
        for name, child in mapping.children.items():
            if name not in data:
                yield self._removal(child, indent)
            elif child.value is data[name] or child.value == data[name]:
                continue
            elif child.editable and isinstance(data[name], dict) and data[name]:
                yield from self.edits(child, data[name])
            else:
                yield self.replacement(_entry_start(child), child, {name: data[name]}, indent)
        if added := {name: data[name] for name in data if name not in mapping.children}:
            end = self._match_end(_REST_OF_LINE, mapping.end)
            yield end, end, self.newline + " " * indent + self.render(added, indent)

    def replacement(self, start: int, old: Node, entries: dict[str, Any], indent: int) -> _Edit:
        return start, old.end, self.render(entries, indent, self._comments_in(start, old))

    def _removal(self, old: Node, indent: int) -> _Edit:
        start = _entry_start(old)
        comments = self._comments_in(start, old)
        if comments or not _BLANK_REST_OF_LINE.match(self._text, old.end):
            return start, old.end, (self.newline + " " * indent).join(comments)
        return start - indent, self._match_end(_BLANK_REST_OF_LINE, old.end), ""

    def _comments_in(self, start: int, node: Node) -> tuple[str, ...]:
        comments: list[str] = []
        for scalar in _scalars(node):
            if scalar.start >= start:  # Otherwise it lies behind an alias.
                comments += _COMMENT.findall(self._text, start, scalar.start)
                start = scalar.end
        return (*comments, *_COMMENT.findall(self._text, start, node.end))

    def _column(self, offset: int) -> int:
        return offset - 1 - max(self._text.rfind(end, 0, offset) for end in "\r\n")

    def _match_end(self, pattern: re.Pattern[str], offset: int) -> int:
        match = pattern.match(self._text, offset)
        return match.end() if match else offset


def _entry_start(node: Node) -> int:
    return (node.key or node).start


def _scalars(node: Node) -> Iterator[Node]:
    if node.key:
        yield node.key
    if node.text is not None:
        yield node
    for child in node.children.values():
        yield from _scalars(child)
