"""How the processes of one server come to hold the same token, before and after a revocation."""

import hashlib
import hmac
import os

import msgspec

from hostlatch import b64url
from hostlatch.gate.cookie import Signer


def lineage_of(token: str) -> str:
    """Name a server's first token, and all that follow from it, without giving it away."""
    return hashlib.sha256(token.encode()).hexdigest()


def renewed_token(signer: Signer, lineage: str) -> str:
    """Every worker works out the same one. It is unguessable, since the secret is new."""
    return b64url.encode(signer.derive("renewed-token", lineage)).decode()


class Inheritance(msgspec.Struct, frozen=True):
    """What a worker must know to answer as its parent would."""

    port: int
    lineage: str
    landing: str
    title: str | None
    advice: str | None


class Handover:
    """An environment variable that carries the token, sealed with the signing secret.

    Whatever a worker runs inherits the variable too, so it must be useless by itself.
    """

    def __init__(self, location: str, signer: Signer) -> None:
        self._variable = f"HOSTLATCH_SEALED_{hashlib.sha256(location.encode()).hexdigest()[:16]}"
        self._signer = signer

    def offer(self, inheritance: Inheritance, token: str) -> None:
        tag = self._tag(token.encode())
        masked = self._mask(token.encode(), tag).hex()
        os.environ[self._variable] = f"{msgspec.json.encode(inheritance).hex()}.{tag}.{masked}"

    def accept(self) -> tuple[Inheritance | None, str | None]:
        """Return what a parent offered. The token is None if it was sealed with another secret."""
        if self._variable not in os.environ:
            return None, None
        facts, tag, masked = os.environ[self._variable].split(".")
        token = self._mask(bytes.fromhex(masked), tag)
        is_intact = hmac.compare_digest(tag.encode(), self._tag(token).encode())
        inheritance = msgspec.json.decode(bytes.fromhex(facts), type=Inheritance)
        return inheritance, token.decode() if is_intact else None

    def _tag(self, token: bytes) -> str:
        return self._signer.derive("handover-tag", token.hex()).hex()

    def _mask(self, data: bytes, tag: str) -> bytes:
        pad = hashlib.shake_256(self._signer.derive("handover-mask", tag)).digest(len(data))
        return bytes(a ^ b for a, b in zip(data, pad, strict=True))
