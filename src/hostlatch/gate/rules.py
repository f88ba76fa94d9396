"""The gate's two settings, checked when they are given."""

from collections.abc import Iterable

from hostlatch.errors import HostlatchError
from hostlatch.gate.authority import Authority, parse_authority

DEFAULT_COOKIE_DAYS = 30
MAX_COOKIE_DAYS = 3650
_MS_PER_DAY = 86_400_000


class Rules:
    def __init__(
        self, trusted_hosts: Iterable[str] = (), cookie_max_age_days: float = DEFAULT_COOKIE_DAYS
    ) -> None:
        if isinstance(trusted_hosts, str):
            raise HostlatchError("trusted_hosts takes a list of hosts, not one string.")
        self.trusted_hosts = frozenset(map(_trusted_host, trusted_hosts))
        self.lifetime_ms = _lifetime_ms(cookie_max_age_days)


def _trusted_host(entry: str) -> Authority:
    authority = parse_authority(entry.encode()) if entry.isascii() else None
    if authority is None:
        raise HostlatchError(
            f"{entry!r} is not a valid trusted host. Give a bare host or host:port, such as "
            "devbox.lan or devbox.lan:8080, with no scheme, path or wildcard."
        )
    return authority


def _lifetime_ms(days: float) -> int:
    is_number = isinstance(days, int | float) and not isinstance(days, bool)
    if not (is_number and 1 / 86_400 <= days <= MAX_COOKIE_DAYS):
        raise HostlatchError(
            f"{days!r} is not a valid cookie lifetime. Give a number of days, "
            f"from one second's worth to {MAX_COOKIE_DAYS}."
        )
    return round(days * _MS_PER_DAY)
