"""What the user chose for one launch. It travels as one value."""

from collections.abc import Iterable
from dataclasses import dataclass

from hostlatch.launch.ports import DEFAULT_PORT
from hostlatch.storage.home import StrPath


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    name: str | None = None
    port: int = DEFAULT_PORT
    host: str | None = None
    open_browser: bool = True
    home: StrPath | None = None
    trusted_hosts: Iterable[str] | None = None
    cookie_max_age_days: float | None = None
    public: Iterable[str] = ()
