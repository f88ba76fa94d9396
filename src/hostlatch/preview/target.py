from hostlatch.errors import HostlatchError
from hostlatch.host import Host
from hostlatch.targets import import_target


def import_host(target: str | None) -> Host:
    """Find the Host to preview, in the same way when building and in the worker."""
    host = Host("web") if target is None else import_target(target)
    if not isinstance(host, Host):
        raise HostlatchError(f"{target} is a {type(host).__name__}. Only a Host has a preview.")
    return host
