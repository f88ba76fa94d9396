"""Turns a Python function's annotations into a check of `{"args": {...}}`."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec
from msgspec.structs import asdict

from hostlatch.errors import HostlatchError
from hostlatch.host.values import check_decodable, from_json, holds_dataclass, with_defaults
from hostlatch.host.wire import UNDECODABLE, RemoteError


class Arguments:
    def __init__(self, endpoint: str, function: Callable[..., Any], *, camel_case: bool) -> None:
        self._endpoint = endpoint
        self._type = msgspec.defstruct(
            "Arguments",
            _fields(endpoint, function),
            kw_only=True,
            forbid_unknown_fields=True,
            rename="camel" if camel_case else None,
        )
        payload = msgspec.defstruct("Payload", [("args", self._type)], forbid_unknown_fields=True)
        self._decode: Callable[[msgspec.Raw], Any] = msgspec.json.Decoder(
            payload, dec_hook=from_json
        ).decode
        self._has_dataclass = holds_dataclass(self._type)

    def parse(self, payload: msgspec.Raw) -> dict[str, Any]:
        try:
            arguments = self._decode(payload).args
        except UNDECODABLE as error:
            raise self._diagnose(payload, error) from None
        return asdict(with_defaults(arguments) if self._has_dataclass else arguments)

    def _diagnose(self, payload: msgspec.Raw, error: Exception) -> RemoteError:
        match decode_payload(payload):
            case {"args": dict(given), **others} if not others:
                pass
            case _:  # An odd code for the caller's mistake, but dsh's.
                return RemoteError("gateway/internal", 'The payload must be {"args": {...}}.')
        fields = {field.encode_name: field for field in msgspec.structs.fields(self._type)}
        problems = [f"unexpected {name!r}" for name in given if name not in fields]
        problems += [f"missing {n!r}" for n, f in fields.items() if f.required and n not in given]
        code = "gateway/arguments-invalid" if problems else "gateway/input-invalid"
        message = f"{self._endpoint}: {', '.join(problems[:10]) or error}"
        return RemoteError(code, message, {"endpoint": self._endpoint})


def decode_payload(payload: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(payload)
    except UNDECODABLE as error:
        raise RemoteError("gateway/bad-request", f"Unreadable payload: {error}") from None


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    return get_type_hints(getattr(function, "func", function), include_extras=True)


def _fields(endpoint: str, function: Callable[..., Any]) -> list[tuple[str, Any, Any]]:
    hints = type_hints(function)
    fields = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise HostlatchError(f"{endpoint}: callers pass arguments by name, so not {parameter}.")
        annotation = hints.get(name, Any)
        check_decodable(annotation, f"{endpoint}, argument {name!r}")
        fields.append((name, annotation, _default(parameter.default)))
    return fields


def _default(value: object) -> Any:
    # A factory, since msgspec refuses the mutable defaults that a function may have.
    required = value is inspect.Parameter.empty
    return msgspec.field() if required else msgspec.field(default_factory=lambda: value)
