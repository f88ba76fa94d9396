"""Finds the object that `MODULE:NAME` stands for."""

import importlib
import os
import re
import sys
from typing import Any

from hostlatch.errors import HostlatchError
from hostlatch.storage.home import name_from

_DOTTED = r"[\w-]+(?:\.[\w-]+)*"


def import_target(target: str) -> Any:
    """An error inside the module is passed on as it is, traceback and all."""
    match = re.fullmatch(rf"({_DOTTED}):({_DOTTED})", target)
    if match is None or match[1].endswith(".py"):
        raise HostlatchError(f"{target!r} is not MODULE:NAME. For `app` in main.py, give main:app.")
    module, attributes = match.groups()
    sys.path.insert(0, os.getcwd())
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise HostlatchError(
            f"There is no module {module!r} in {os.getcwd()} or among the installed packages."
        ) from None
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise HostlatchError(f"The module {module!r} has no {attributes!r}.")
        found = getattr(found, attribute)
    return found


def default_name(target: str) -> str:
    return name_from(_top_module(target))


def package_folders(target: str) -> list[str]:
    """Return where an imported target's package lies. A lone module has no folder."""
    return list(getattr(sys.modules[_top_module(target)], "__path__", []))


def _top_module(target: str) -> str:
    return re.split(r"[.:]", target)[0]
