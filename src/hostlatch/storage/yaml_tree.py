"""Reads YAML into nodes that know their place in the text.

Plain scalars follow YAML 1.2's core schema, as in dsh: `no` and `2024-01-01` are strings.
No error quotes the text, which holds secrets.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_DEPTH = 64
MAX_NODES = 200_000  # Counted with aliases expanded.

PLAIN_SCALARS: list[tuple[re.Pattern[str], Callable[[str], object]]] = [
    (re.compile(r"|~|null|Null|NULL"), lambda _: None),
    (re.compile(r"true|True|TRUE|false|False|FALSE"), lambda text: text[0] in "tT"),
    (re.compile(r"[-+]?[0-9]{1,300}"), int),
    (re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+"), lambda text: int(text, 0)),
    (re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"), float),
    (re.compile(r"[-+]?\.(inf|Inf|INF)"), lambda text: float(text.replace(".", ""))),
    (re.compile(r"\.(nan|NaN|NAN)"), lambda _: math.nan),
]


class ContentError(Exception):
    """What is wrong with a file's content. `offset` says where, in characters."""

    def __init__(self, problem: str, offset: int = 0) -> None:
        super().__init__(problem)
        self.offset = offset


@dataclass(slots=True)
class Node:
    value: Any
    start: int
    end: int
    text: str | None = None  # A scalar as it was written, before it got a type.
    key: "Node | None" = None
    children: dict[Any, "Node"] = field(default_factory=dict)
    editable: bool = False  # A block mapping: its entries can be changed one by one.
    size: int = 1


def parse(text: str) -> Node | None:
    """Return the root, or None for a file of blank lines and comments."""
    try:
        roots = list(_Builder(text).documents())
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        if error.problem_mark and isinstance(error, yaml.parser.ParserError):
            mark = error.problem_mark
        raise ContentError(
            "this is not valid YAML; check its indentation (plain spaces only), colons and quotes",
            mark.index if mark else 0,
        ) from None
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise ContentError("remove the control character", offset) from None
    if len(roots) > 1:
        raise ContentError("a second YAML document starts; remove its '---'", roots[1].start)
    return roots[0] if roots else None


def plain_value(text: str) -> object:
    for pattern, convert in PLAIN_SCALARS:
        if pattern.fullmatch(text):
            return convert(text)
    return text


class _Builder:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, Node] = {}

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._node(next(self._events), 0)

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(None, event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ContentError("quote a value that starts with '*'", node.start)
            source = self._anchors[event.anchor]
            node.value, node.text, node.size = source.value, source.text, source.size
            node.children = source.children
            return node
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise ContentError("quote a value that starts with '!'", node.start)
        if isinstance(event, yaml.ScalarEvent):
            typed = event.implicit[0] or (event.tag and not event.tag.endswith(":str"))
            node.text = event.value
            node.value = plain_value(event.value) if typed else event.value
            # A block scalar's mark runs on to the next entry.
            node.end = node.start + len(self._text[node.start : node.end].rstrip("\r\n"))
        elif depth == MAX_DEPTH:
            raise ContentError(f"nesting is limited to {MAX_DEPTH} levels", node.start)
        else:
            self._fill(node, event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _fill(self, node: Node, opening: Any, depth: int) -> None:
        is_mapping = isinstance(opening, yaml.MappingStartEvent)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._node(event, depth + 1)
            name: str | int | None = len(node.children)
            if is_mapping:
                key, name = child, child.text
                if name is None:
                    raise ContentError("a key must be plain text", key.start)
                if name in node.children:
                    raise ContentError("duplicate key; keep only one of the two", key.start)
                child = self._node(next(self._events), depth + 1)
                child.key = key
            node.children[name] = child
            node.end = child.end
            node.size += child.size
            if node.size > MAX_NODES:
                raise ContentError(f"a file is limited to {MAX_NODES} values", child.start)
        if opening.flow_style and event.end_mark:
            node.end = event.end_mark.index
        values = {name: child.value for name, child in node.children.items()}
        node.value = values if is_mapping else list(values.values())
        node.editable = is_mapping and not opening.flow_style
