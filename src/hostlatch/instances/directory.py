"""Picks the running instance that a command means."""

from hostlatch.errors import HostlatchError
from hostlatch.instances.control import Instance, Survey, survey


def matching(found: Survey, name: str | None, port: int | None) -> list[Instance]:
    return [
        each for each in found.instances if name in (None, each.name) and port in (None, each.port)
    ]


def one_instance(name: str | None, port: int | None) -> Instance:
    found = survey()
    match matching(found, name, port):
        case [only]:
            return only
        case []:
            raise no_match(found)
        case several:
            raise ambiguous(several)


def no_match(found: Survey) -> HostlatchError:
    if found.silent_pids:
        return HostlatchError(describe_silent(found))
    if found.instances:
        return HostlatchError(f"No such instance. Running: {_listed(found.instances)}.")
    return HostlatchError("Nothing is running. Start your tool again.")


def ambiguous(instances: list[Instance]) -> HostlatchError:
    return HostlatchError(f"Choose one by its name or with --port: {_listed(instances)}.")


def describe_silent(found: Survey) -> str:
    return f"No answer from pid {', '.join(found.silent_pids)}. Resume or end that process."


def _listed(instances: list[Instance]) -> str:
    return ", ".join(map(str, instances))
