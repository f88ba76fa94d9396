"""Keeps the gate in front of whatever is wrapped around an app after `protect`.

Development servers add wrappers that answer some requests by themselves, and offer no hook. So
those few classes are taught to get behind the gate of the app that they wrap. Around any other
app, they stay as they were.
"""

import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar

App = TypeVar("App", bound=Callable[..., Any])
Guard = Callable[[Any], Any]

_GUARD = "_hostlatch_guard"
# A module, a class in it, and the attribute that holds the wrapped app.
_WRAPPERS = (
    ("werkzeug.debug", "DebuggedApplication", "app"),
    ("werkzeug.middleware.shared_data", "SharedDataMiddleware", "app"),
    ("django.contrib.staticfiles.handlers", "StaticFilesHandler", "application"),
    ("django.contrib.staticfiles.handlers", "ASGIStaticFilesHandler", "application"),
)


def keep_outermost(app: App, guard: Callable[[App], App]) -> App:
    """Return `guard(app)`, and guard the development servers' wrappers around that as well."""
    for module, name, attribute in _WRAPPERS:
        if module.partition(".")[0] in sys.modules:
            _teach(getattr(import_module(module), name), attribute)
    guarded = guard(app)
    setattr(guarded, _GUARD, guard)
    return guarded


def guard_in_place(app: Any, guard: Guard) -> None:
    """Make every call of the object `app` pass the gate first, whatever is put inside it later."""
    kind = type(app)
    # Python looks `__call__` up on the class, so this one object gets a class of its own.
    members = {
        "__call__": staticmethod(keep_outermost(app.__call__, guard)),
        "__module__": kind.__module__,
        _GUARD: staticmethod(guard),
    }
    app.__class__ = type(kind.__name__, (kind,), members)


@cache
def _teach(wrapper: Any, attribute: str) -> None:
    initialise = wrapper.__init__

    @wraps(initialise)
    def initialise_behind_gate(self: Any, *arguments: Any, **named: Any) -> None:
        initialise(self, *arguments, **named)
        if guard := getattr(getattr(self, attribute), _GUARD, None):
            guard_in_place(self, guard)

    wrapper.__init__ = initialise_behind_gate
