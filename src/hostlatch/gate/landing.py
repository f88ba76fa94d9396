"""Where the launch link leads."""

import re
from urllib.parse import quote

from hostlatch.errors import HostlatchError

MAX_LENGTH = 4096
# Browsers drop control characters and read a backslash as a slash, so either could hide a `//`.
_MISREAD = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
_KEPT_AS_TYPED = "!#$%&()*+,/:;=?@[]"


def checked_landing_path(path: str) -> str:
    """Return `path`, with its query and fragment, as it goes into a URL of the same origin."""
    if len(path) > MAX_LENGTH:
        raise HostlatchError(f"The landing path is limited to {MAX_LENGTH} characters.")
    if not path.startswith("/"):
        problem = "it does not start with /"
    elif path.startswith("//"):
        problem = "// would name another host"
    elif _MISREAD.search(path):
        problem = "it holds a backslash, or a character that is not printable"
    else:
        return quote(path, safe=_KEPT_AS_TYPED)
    raise HostlatchError(
        f"{path!r} cannot be the landing path: {problem}. Give one such as /report/42?tab=x."
    )
