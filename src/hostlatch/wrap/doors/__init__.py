"""The ways to close a tool's ports to everyone else, and the choice between them."""

import os
import sys

from hostlatch.errors import HostlatchError
from hostlatch.wrap.doors.door import (
    INSIDE_VARIABLE,
    SHARE_VARIABLE,
    Door,
    Shut,
    Site,
    UnavailableError,
)
from hostlatch.wrap.doors.watch import Watch

DOORS: dict[str, Door] = {"watch": Watch()}
if sys.platform == "linux":
    from hostlatch.wrap.doors.guard import Guard
    from hostlatch.wrap.doors.namespace import Namespace

    DOORS |= {"guard": Guard(), "namespace": Namespace()}

_REMEDY = (
    "Put {socket} where the command takes a Unix socket, or for a Python app use "
    "`hostlatch serve`. Otherwise it takes Linux, with ptrace allowed (kernel.yama.ptrace_scope "
    "at most 1; in Docker, --cap-add SYS_PTRACE) or user namespaces turned on."
)


def candidates(*, namespace: bool, unix_socket: bool) -> list[str]:
    if outer := os.environ.get(INSIDE_VARIABLE):
        raise HostlatchError(
            f"No browser could reach a tool that starts inside {outer}, whose ports are closed. "
            f"From another terminal, use: hostlatch exec {outer} -- hostlatch run -- COMMAND"
        )
    if namespace or SHARE_VARIABLE in os.environ:
        return ["namespace"]
    return ["guard", "watch" if unix_socket else "namespace"]


def shut_first(names: list[str], site: Site) -> tuple[str, Shut]:
    """Use the first of these doors that works here. If that is not the best one, say so."""
    reasons: list[str] = []
    for name in filter(DOORS.__contains__, names):
        try:
            shut = DOORS[name].shut(site)
        except UnavailableError as error:
            reasons.append(str(error))
        else:
            if DOORS[name].closes_ports:
                os.environ[INSIDE_VARIABLE] = site.name
            if reasons:
                shut.notes.insert(0, f"{reasons[0]}, so {DOORS[name].cost}")
            return name, shut
    why = ", and ".join(reasons) or "only Linux can do that"
    raise HostlatchError(f"Cannot close the tool's own port: {why}.\n{_REMEDY}")
