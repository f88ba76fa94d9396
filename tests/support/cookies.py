"""The cookie format, written again from its description so that tests do not trust the code."""

import base64
import hashlib
import hmac
import json
import time


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def unb64(text):
    return base64.urlsafe_b64decode(text + "==")


def name_for(authority):
    return "dsh-auth-" + b64(hashlib.sha256(authority.encode()).digest())


def signed(secret, body):
    return f"v1.{body}.{b64(hmac.digest(secret, body.encode(), 'sha256'))}"


def cookie_for(secret, site, **changes):
    now = time.time_ns() // 1_000_000
    claims = {"version": 1, "authority": site, "issuedAt": now - 1000, "expiresAt": now + 3_600_000}
    return f"{name_for(site)}={signed(secret, b64(json.dumps(claims | changes).encode()))}"
