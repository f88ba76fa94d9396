"""A request as the policy reads it. Every adapter builds this one value."""

from collections.abc import Collection
from typing import NewType

from msgspec import Struct

from hostlatch.messages.http import Header, User

# Stands in for the method of a WebSocket handshake. No HTTP method can hold a space.
WEBSOCKET = "web socket"
# All that the policy reads, for adapters that look headers up by name.
HEADER_NAMES = (
    b"accept",
    b"cookie",
    b"host",
    b"origin",
    b"sec-fetch-dest",
    b"sec-fetch-mode",
    b"sec-fetch-site",
)

Headers = NewType("Headers", dict[bytes, bytes])


class Request(Struct, frozen=True):
    method: str
    path: str
    raw_path: bytes | None  # Before decoding, if the server kept it.
    query: bytes
    headers: Headers
    user: User

    def __repr__(self) -> str:
        return "Request()"  # Debug pages print local variables.


def headers_by_name(fields: Collection[Header]) -> Headers:
    """Lower-case the names, and join the values of a repeated header with commas."""
    headers = {name.lower(): value for name, value in fields}
    if len(headers) < len(fields):
        values: dict[bytes, list[bytes]] = {name: [] for name in headers}
        for name, value in fields:
            values[name.lower()].append(value)
        headers = {name: b",".join(repeated) for name, repeated in values.items()}
    return Headers(headers)


def method_of(method: str, upgrade: str) -> str:
    """For servers that show a WebSocket handshake as an ordinary request."""
    return WEBSOCKET if "websocket" in upgrade.lower() else method
