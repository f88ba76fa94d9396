"""The launch token."""

import re
import secrets

from hostlatch import b64url
from hostlatch.errors import HostlatchError

TOKEN_BYTES = 32
SHAPE = r"[A-Za-z0-9_-]{43}"
# 32 random bytes have about 30 distinct values; fewer than 16 means that someone typed them.
_MIN_DISTINCT_BYTES = 16


def new_token() -> str:
    return secrets.token_urlsafe(TOKEN_BYTES)


def is_token_shaped(text: str) -> bool:
    return re.fullmatch(SHAPE, text) is not None


def checked_token(token: str) -> str:
    raw = b64url.decode(token.encode(errors="replace")) or b""
    if len(raw) != TOKEN_BYTES or len(set(raw)) < _MIN_DISTINCT_BYTES:
        raise HostlatchError("The token is too weak. Make one with secrets.token_urlsafe(32).")
    return token
