"""What every way to close a tool's ports provides."""

import socket
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

# Names the tool, in a process whose ports are closed along with the tool's.
INSIDE_VARIABLE = "HOSTLATCH_INSIDE"
# Asks `run` to share the namespace of the keeper with this pid.
SHARE_VARIABLE = "HOSTLATCH_SHARE_NAMESPACE"

MakeSocket = Callable[[int, int, int], socket.socket]


class UnavailableError(Exception):
    """This system cannot close a port in that way. The message is a clause that says why."""


@dataclass(frozen=True)
class Site:
    """One `hostlatch run`."""

    name: str
    port: int  # hostlatch's own.
    scratch: Path  # An owner-only folder that lasts as long as the run.
    wrapper: int
    keeper: int

    def facts(self) -> dict[str, Any]:
        """Return it as JSON can carry it."""
        return asdict(self) | {"scratch": str(self.scratch)}

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> Self:
        site = cls(**facts)
        return replace(site, scratch=Path(site.scratch))


@dataclass
class Shut:
    notes: list[str] = field(default_factory=list)  # Lines for the user.
    helpers: list[int] = field(default_factory=list)  # The keeper's children that are no tool's.


class Door(Protocol):
    cost: str  # What the user gives up, as the end of a sentence.
    closes_ports: bool  # If not, a TCP listener must stop the run.

    def shut(self, site: Site) -> Shut:
        """Close the ports of whatever this thread starts next, or raise UnavailableError.

        The keeper calls it, before it has any other thread.
        """

    def socket_maker(self, site: Site, in_keeper: MakeSocket) -> MakeSocket:
        """Return how the wrapper gets unconnected sockets that reach the tool."""

    def enter(self, site: Site, command: list[str]) -> None:
        """Let this process reach the tool, before it becomes `command`."""
