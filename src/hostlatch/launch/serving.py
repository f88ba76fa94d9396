"""`hostlatch.serve()`: any app, one call."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from hostlatch.errors import HostlatchError

# A tool that names `serve` must still import in the preview, which has no server.
if TYPE_CHECKING:
    from hostlatch.host import Host
    from hostlatch.launch.options import Arguments


def serve(app: "Callable[..., Any] | Host", **options: "Unpack[Arguments]") -> None:
    """Serve an ASGI app, a WSGI app or a Host behind the login, until a signal or `hostlatch stop`.

    A problem that the user can fix ends the program with a message, not a traceback. In another
    thread than the main one, where that would pass unseen, it raises HostlatchError.
    """
    from hostlatch.launch.service import Service

    if threading.current_thread() is not threading.main_thread():
        Service(app, options).run()
        return
    try:
        Service(app, options, owns_signals=True).run()
    except HostlatchError as error:
        raise SystemExit(f"Error: {error}") from None
