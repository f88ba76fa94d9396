"""The cookie's format, byte for byte as dsh writes it. Whether one admits is up to the policy."""

import hashlib
import hmac
import re
from typing import Annotated, Literal
from wsgiref.handlers import format_date_time

import msgspec

from hostlatch import b64url
from hostlatch.messages.http import OWNER, User

NAME_PREFIX = b"dsh-auth-"

# Searched for, not split out, so that no other cookie can hide ours however it is formed.
# WSGI servers join repeated Cookie headers with commas.
_COOKIE = re.compile(
    rb"(dsh-auth-(?<![^;,\s]dsh-auth-)[\w-]{43})=(v1\.[\w-]{1,1024}\.[\w-]{43})(?![^;,\s])"
)
_ATTRIBUTES = "Max-Age={}; Path=/; Expires={}; HttpOnly; SameSite=Strict"

_SafeInteger = Annotated[int, msgspec.Meta(ge=1 - 2**53, le=2**53 - 1)]


class Claims(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    version: Literal[1]
    authority: str
    issued_at: _SafeInteger
    expires_at: _SafeInteger
    # Who signed in. The owner's cookie leaves this out, so it stays byte for byte dsh's.
    user: User = OWNER


_decode_claims = msgspec.json.Decoder(Claims).decode


def cookie_name(authority: str) -> bytes:
    return NAME_PREFIX + b64url.encode(hashlib.sha256(authority.encode()).digest())


def find_cookies(header: bytes) -> list[tuple[bytes, bytes]]:
    """Return the name and value of each cookie in our format, verified or not."""
    return _COOKIE.findall(header)


def set_cookie(name: bytes, value: bytes, max_age_ms: int, expires_at_ms: int) -> bytes:
    attributes = _ATTRIBUTES.format(max_age_ms // 1000, format_date_time(expires_at_ms // 1000))
    return b"%s=%s; %s" % (name, value, attributes.encode())


class Signer:
    def __init__(self, secret: bytes) -> None:
        self._keyed = hmac.new(secret, digestmod="sha256")

    def digest(self, message: bytes) -> bytes:
        mac = self._keyed.copy()
        mac.update(message)
        return mac.digest()

    def derive(self, label: str, subject: str) -> bytes:
        """Return a value for another use. No cookie body holds a space, so it signs no cookie."""
        return self.digest(f"hostlatch {label} {subject}".encode())

    def sign(self, claims: Claims) -> bytes:
        body = b64url.encode(msgspec.json.encode(claims))
        return b"v1.%s.%s" % (body, b64url.encode(self.digest(body)))

    def verify(self, value: bytes) -> Claims | None:
        """Take a value from `find_cookies`. Its payload is read only if the signature holds."""
        _, body, signature = value.split(b".")
        if not hmac.compare_digest(signature, b64url.encode(self.digest(body))):
            return None
        try:
            return _decode_claims(b64url.decode(body) or b"")
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
