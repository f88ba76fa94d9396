"""What the Host adds to msgspec's types: paths, pydantic models, and whole dataclasses."""

import dataclasses
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import inspect

from hostlatch.errors import HostlatchError

_SCALARS = frozenset([str, int, float, bool, type(None)])


def from_json(kind: Any, value: Any) -> Any:
    """msgspec's `dec_hook`. msgspec reports a TypeError or ValueError as invalid input."""
    if _is_model(kind):
        return kind.model_validate_json(msgspec.json.encode(value))
    if not issubclass(kind, PurePath):
        return value
    if not isinstance(value, str):
        raise TypeError("Expected a path as `str`")
    return kind(value)


def to_json(value: Any) -> Any:
    """msgspec's `enc_hook`."""
    if isinstance(value, PurePath):
        return str(value)
    if _is_model(type(value)):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def check_decodable(annotation: Any, where: str) -> None:
    advice = "Use JSON's types, a Path, a dataclass, a msgspec.Struct or a pydantic model."
    try:
        msgspec.json.Decoder(annotation)
        custom = [part.cls for part in _parts(annotation) if isinstance(part, inspect.CustomType)]
    except TypeError as error:
        raise HostlatchError(f"{where}: {error}. {advice}") from None
    for kind in custom:
        if not (kind is object or _is_model(kind) or issubclass(kind, PurePath)):
            raise HostlatchError(f"{where}: JSON cannot become a {kind.__name__}. {advice}")


def holds_dataclass(annotation: Any) -> bool:
    try:
        return any(isinstance(part, inspect.DataclassType) for part in _parts(annotation))
    except (TypeError, NameError):  # Such as a union of two dataclasses, which a result may be.
        return True


def with_defaults(value: Any) -> Any:
    """Copy each dataclass default onto its instance, since msgspec encodes only what is there.

    Its decoder leaves defaults on the class, and so does a field with `init=False`.
    """
    if type(value) in _SCALARS:
        return value
    children: Any = ()
    if isinstance(value, list | tuple | set | frozenset):
        children = value
    elif isinstance(value, dict):
        children = value.values()
    elif isinstance(value, msgspec.Struct):
        children = msgspec.structs.astuple(value)
    elif hasattr(type(value), "__dataclass_fields__"):
        fields = dataclasses.fields(value)
        for field in fields:
            if field.default is not dataclasses.MISSING and hasattr(value, "__dict__"):
                vars(value).setdefault(field.name, getattr(value, field.name))
        children = [getattr(value, field.name, None) for field in fields]
    for child in children:
        with_defaults(child)
    return value


def _is_model(kind: Any) -> bool:
    return hasattr(kind, "model_validate_json")  # pydantic is no dependency of ours.


def _parts(annotation: Any) -> Iterator[inspect.Type]:
    """Yield every type that occurs within `annotation`, which may refer to itself."""
    seen: set[int] = set()
    unseen: list[object] = [inspect.type_info(annotation)]
    while unseen:
        node = unseen.pop()
        if isinstance(node, tuple):
            unseen += node
        elif isinstance(node, inspect.Field):
            unseen.append(node.type)
        elif isinstance(node, inspect.Type) and id(node) not in seen:
            seen.add(id(node))
            unseen += msgspec.structs.astuple(node)
            yield node
