"""A header, a whole reply, and who sent a request."""

from collections.abc import Iterable
from typing import Final, Literal, Self

from msgspec import Struct, structs

Header = tuple[bytes, bytes]

# The operating-system user at the other end: the server's own, another's uid, or not found.
User = int | Literal["owner", "unknown"]
OWNER: Final = "owner"
UNKNOWN: Final = "unknown"


class Reply(Struct, frozen=True):
    status: int
    headers: tuple[Header, ...]
    body: bytes

    def with_headers(self, headers: Iterable[Header]) -> Self:
        return structs.replace(self, headers=(*self.headers, *headers))


def text_reply(status: int, text: str, media_type: bytes = b"text/plain") -> Reply:
    body = text.encode()
    headers = (
        (b"content-type", media_type + b"; charset=utf-8"),
        (b"content-length", b"%d" % len(body)),
        (b"cache-control", b"no-store"),
    )
    return Reply(status, headers, body)


def is_event_stream(headers: Iterable[Header]) -> bool:
    """Such a reply may end after any piece, and still nobody takes a part for the whole."""
    return any(
        name.lower() == b"content-type" and value.startswith(b"text/event-stream")
        for name, value in headers
    )


def as_bytes(text: str) -> bytes:
    """Undo the Latin-1 decoding with which some servers show a request."""
    return text.encode("latin-1", "replace")


def as_fields(headers: Iterable[tuple[str, str]]) -> list[Header]:
    return [(as_bytes(name), as_bytes(value)) for name, value in headers]


def as_text(fields: Iterable[Header]) -> list[tuple[str, str]]:
    return [(name.decode().title(), value.decode("latin-1")) for name, value in fields]
