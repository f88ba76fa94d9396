"""What the user chose for one launch. It travels as one value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.gate.landing import checked_landing_path
from hostlatch.launch.ports import checked_port, loopback_address
from hostlatch.storage.home import StrPath

# How the links are printed.
Output = Literal["text", "json", "none"]


class Arguments(TypedDict, total=False):
    """The keyword arguments of `serve` and `start`."""

    name: str | None
    port: int | None
    host: str | None
    open_browser: bool
    home: StrPath | None
    trusted_hosts: Iterable[str] | None
    cookie_max_age_days: float | None
    public: Iterable[str]
    path: str | None
    title: str | None
    advice: str | None
    output: Output


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    """A bad value is refused here, before a folder is made or a port is taken."""

    name: str | None = None
    port: int | None = None
    host: str | None = None
    open_browser: bool = True
    home: StrPath | None = None
    trusted_hosts: Iterable[str] | None = None
    cookie_max_age_days: float | None = None
    public: Iterable[str] = ()
    path: str | None = None
    title: str | None = None
    advice: str | None = None
    output: Output = "text"

    def __post_init__(self) -> None:
        loopback_address(self.host)
        if self.port is not None:
            checked_port(self.port, lowest=0)
        if self.path is not None:
            checked_landing_path(self.path)
        if self.output not in get_args(Output):
            raise HostlatchError(f"output is 'text', 'json' or 'none', not {self.output!r}.")

    def apply_to(self, gate: Gate) -> None:
        """Set where the link leads and what the sign-in page says. What is not given stays."""
        if self.path is not None:
            gate.land_on(self.path)
        gate.present(title=self.title, advice=self.advice)
