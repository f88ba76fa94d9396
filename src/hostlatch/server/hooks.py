"""The parts of uvicorn that we build on and that it does not promise to keep."""

import inspect

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.errors import HostlatchError

# Each method that we override or call, with the arguments that it must take.
HOOKS: dict[type, dict[str, str]] = {
    uvicorn.Server: {"serve": "sockets", "startup": "sockets", "on_tick": "counter"},
    HttpToolsProtocol: {
        "on_message_begin": "",
        "on_url": "url",
        "on_header": "name value",
        "on_headers_complete": "",
        "on_body": "body",
        "on_message_complete": "",
        "on_response_complete": "",
        "pause_writing": "",
        "resume_writing": "",
        "shutdown": "",
    },
}


def require_uvicorn_hooks() -> None:
    """Stop start-up, so that no limit can vanish in silence with a new release of uvicorn."""
    for owner, methods in HOOKS.items():
        for name, arguments in methods.items():
            try:
                method = getattr(owner, name)
                inspect.signature(method).bind(None, **dict.fromkeys(arguments.split()))
            except (AttributeError, TypeError):
                raise HostlatchError(
                    f"uvicorn {uvicorn.__version__} has changed {owner.__name__}.{name}, which "
                    "hostlatch needs. Upgrade hostlatch, or install an earlier uvicorn."
                ) from None
