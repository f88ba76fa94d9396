"""Unpadded base64url with exactly one spelling for each value."""

from binascii import a2b_base64, b2a_base64

_TO_URL = bytes.maketrans(b"+/", b"-_")
_FROM_URL = bytes.maketrans(b"-_", b"+/")


def encode(data: bytes) -> bytes:
    return b2a_base64(data).translate(_TO_URL, b"=\n")


def decode(text: bytes) -> bytes | None:
    """Return None unless `text` is what `encode` gives: the standard decoder skips junk."""
    try:
        data = a2b_base64(text.translate(_FROM_URL) + b"==")
    except ValueError:
        return None
    return data if encode(data) == text else None
