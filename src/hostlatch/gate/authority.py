"""Strict parsing of `host[:port]`: one spelling for each authority, apart from case and `:80`."""

import re
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

_AUTHORITY = re.compile(
    rb"(\[[0-9a-f:]{2,39}\]|[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*)(?::([1-9][0-9]{0,4}))?"
)
# Browsers read a name that ends in a number as an IPv4 address, in any of several notations.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_MAX_LENGTH = 253 + len(":65535")


class Authority(NamedTuple):
    hostname: str
    port: int | None

    def __str__(self) -> str:
        return self.hostname if self.port in (None, 80) else f"{self.hostname}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        first, last = self.hostname.partition(".")[0], self.hostname.rpartition(".")[2]
        return last in ("localhost", "[::1]") or (first == "127" and last.isdigit())


def parse_authority(text: bytes) -> Authority | None:
    match = _AUTHORITY.fullmatch(text.lower()) if len(text) <= _MAX_LENGTH else None
    if match is None:
        return None
    hostname = match[1].decode()
    port = int(match[2]) if match[2] else None
    if (port and port > 65535) or not _is_canonical(hostname):
        return None
    return Authority(hostname, port)


def _is_canonical(hostname: str) -> bool:
    try:
        if hostname.startswith("["):
            return hostname == f"[{IPv6Address(hostname[1:-1])}]"
        if _NUMBER.fullmatch(hostname.rpartition(".")[2]):
            IPv4Address(hostname)
    except ValueError:
        return False
    return True
