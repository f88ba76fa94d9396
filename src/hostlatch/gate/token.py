"""The launch token, and its hand-over from a parent process to its workers."""

import hashlib
import hmac
import os
import secrets

from hostlatch import b64url
from hostlatch.errors import HostlatchError
from hostlatch.gate.cookie import Signer

TOKEN_BYTES = 32
# 32 random bytes have about 30 distinct values; fewer than 16 means that someone typed them.
_MIN_DISTINCT_BYTES = 16


def new_token() -> str:
    return secrets.token_urlsafe(TOKEN_BYTES)


def checked_token(token: str) -> str:
    raw = b64url.decode(token.encode(errors="replace")) or b""
    if len(raw) != TOKEN_BYTES or len(set(raw)) < _MIN_DISTINCT_BYTES:
        raise HostlatchError("The token is too weak. Make one with secrets.token_urlsafe(32).")
    return token


class Handover:
    """An environment variable that carries the token, sealed with the signing secret.

    Whatever a worker runs inherits the variable too, so it must be useless by itself.
    """

    def __init__(self, location: str, signer: Signer) -> None:
        self._variable = f"HOSTLATCH_SEALED_{hashlib.sha256(location.encode()).hexdigest()[:16]}"
        self._signer = signer

    def offer(self, token: str, port: int) -> None:
        tag = self._tag(token, port)
        os.environ[self._variable] = f"{port}.{tag}.{self._mask(token.encode(), tag).hex()}"

    def accept(self) -> tuple[str, int] | None:
        """Return the token and port that a parent offered, if one did."""
        if self._variable not in os.environ:
            return None
        try:
            port, tag, masked = os.environ[self._variable].split(".")
            token = self._mask(bytes.fromhex(masked), tag).decode()
            if hmac.compare_digest(tag.encode(), self._tag(token, int(port)).encode()):
                return token, int(port)
        except ValueError:
            pass
        raise HostlatchError(
            "The signing secret has changed since the parent process printed its URL. "
            "Restart the whole server."
        )

    def _tag(self, token: str, port: int) -> str:
        return self._signer.derive("handover-tag", f"{port} {token}").hex()

    def _mask(self, data: bytes, tag: str) -> bytes:
        pad = hashlib.shake_256(self._signer.derive("handover-mask", tag)).digest(len(data))
        return bytes(a ^ b for a, b in zip(data, pad, strict=True))
