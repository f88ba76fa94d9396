"""The JSON that crosses the wire (dsh's format), and its limits."""

import logging
from array import array
from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Raw, Struct

from hostlatch.errors import HostlatchError
from hostlatch.host.values import to_json

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_FRAME_BYTES = 1024 * 1024
MAX_NESTING = 64
# Bad UTF-8 is a ValueError. Bad JSON is one only from msgspec 0.21 on.
UNDECODABLE = (ValueError, msgspec.DecodeError)

logger = logging.getLogger("hostlatch")
encode = msgspec.json.Encoder(enc_hook=to_json).encode


class RemoteError(Exception):
    """Raise this in a handler to give the caller a code and a message."""

    def __init__(self, code: str, message: str, details: Mapping[str, object] | None = None):
        super().__init__(message)
        self.code = code
        self.details = dict(details or {})


class Request(Struct, rename="camel"):
    type: Literal["client-request"]
    rpc_id: str
    method: str
    payload: Raw


_NonEmpty = Annotated[str, msgspec.Meta(min_length=1)]


class _Frame(Struct, rename="camel", forbid_unknown_fields=True, tag=str.lower):
    stream_id: _NonEmpty


class Open(_Frame):
    endpoint: _NonEmpty
    payload: Raw


class Cancel(_Frame):
    pass


class Item(_Frame):
    """Goes to a stream that listens."""

    value: Raw


decode_request = msgspec.json.Decoder(Request).decode
decode_frame = msgspec.json.Decoder(Open | Cancel | Item).decode


def success(rpc_id: str, value: object) -> bytes:
    return _response(rpc_id, {"ok": True} if value is None else {"ok": True, "value": value})


def failure(rpc_id: str, error: Raw) -> bytes:
    return _response(rpc_id, {"ok": False, "error": error})


def _response(rpc_id: str, result: dict[str, Any]) -> bytes:
    return encode({"type": "server-response", "rpcId": rpc_id, "result": result})


def describe_error(error: BaseException, endpoint: str) -> Raw:
    """Return what the caller may know. An unexpected exception goes to the log instead."""
    if isinstance(error, HostlatchError):
        error = RemoteError("host/refused", str(error))
    if isinstance(error, RemoteError):
        try:
            return Raw(
                encode({"code": error.code, "message": str(error), "details": error.details})
            )
        except (TypeError, ValueError) as unencodable:
            error = unencodable
    logger.error("%r failed", endpoint, exc_info=error)
    message = "The handler failed. The Host's log has the details."
    return Raw(encode({"code": "gateway/internal", "message": message, "details": {}}))


_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_IRRELEVANT = bytes(set(range(256)) - set(b'[]{}"'))


def is_too_deep(text: bytes) -> bool:
    """Measure nesting without parsing, in linear time."""
    if len(text) <= MAX_NESTING or text.count(b"{") + text.count(b"[") <= MAX_NESTING:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = unescaped.translate(_STEPS, _IRRELEVANT).split(b'"')[::2]
    return max(accumulate(array("b", b"".join(outside_strings))), default=0) > MAX_NESTING
