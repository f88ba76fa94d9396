"""The record that holds the secret with which cookies are signed."""

import secrets

from hostlatch import b64url
from hostlatch.credentials.provider import CredentialProvider, Record
from hostlatch.errors import HostlatchError

RECORD_KEY = "client-connection/browser-session"
SECRET_BYTES = 32


def load_secret(provider: CredentialProvider) -> bytes:
    """Return the stored secret, creating it if there is none. An invalid one is never replaced."""
    record = provider.record(RECORD_KEY)
    if record is None:
        # Another process may have won the race since the read.
        record = provider.update_record(RECORD_KEY, lambda won: _new() if won is None else won)
    try:
        return _secret_in(record or {})
    except ValueError as problem:
        raise HostlatchError(
            f"{provider.location}: in the record {RECORD_KEY}, {problem}. Delete that record "
            "or run `hostlatch revoke` to get a new one; every browser then signs in again."
        ) from None


def replace_secret(provider: CredentialProvider) -> None:
    provider.update_record(RECORD_KEY, lambda _: _new())


def _new() -> Record:
    secret = b64url.encode(secrets.token_bytes(SECRET_BYTES)).decode()
    return {"kind": "grant", "payload": {"version": 1, "secret": secret}}


def _secret_in(record: Record) -> bytes:
    if record.get("kind") != "grant":
        raise ValueError("kind is not 'grant'")
    payload = record.get("payload")
    if not isinstance(payload, dict):
        raise ValueError("payload is not a mapping")
    if payload.get("version") != 1 or payload["version"] is True:
        raise ValueError("payload.version is not the number 1")
    text = payload.get("secret")
    secret = b64url.decode(text.encode()) if isinstance(text, str) else None
    if secret is None or len(secret) != SECRET_BYTES:
        raise ValueError(f"payload.secret is not {SECRET_BYTES} bytes in base64url")
    return secret
