"""Signs in as any script would."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from hostlatch.errors import HostlatchError
from hostlatch.gate.cookie import cookie_name
from hostlatch.launch.links import Links

_PATIENCE_SECONDS = 30.0


def sign_in(links: Links) -> str:
    """Return the value of a `Cookie` header, good for the numeric URL's host and port."""
    url = urlsplit(links.numeric)
    try:
        with closing(HTTPConnection(url.netloc, timeout=_PATIENCE_SECONDS)) as connection:
            connection.request("GET", f"/?{url.query}")
            reply = connection.getresponse()
    except (OSError, HTTPException):
        raise HostlatchError(f"{links.name} does not answer on {url.netloc}. Try again.") from None
    ours = cookie_name(url.netloc.removesuffix(":80")).decode()
    for header in reply.headers.get_all("set-cookie", []):
        if header.startswith(f"{ours}="):
            return header.partition(";")[0]
    raise HostlatchError(
        f"{links.name} answered its launch URL with status {reply.status} and no login. "
        "Check that its app is behind `protect`, with the gate that was announced."
    )
