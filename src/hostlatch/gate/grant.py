"""Leave to pass, and the headers that go with it."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from msgspec import Struct

from hostlatch.messages.http import UNKNOWN, Header, User


class Grant(Struct, frozen=True):
    """A login that this secret signed for `host`. It holds for `user` from `start` to `end`."""

    host: bytes
    cookie: bytes
    user: User
    start: int  # In nanoseconds since the epoch.
    end: int
    surplus_cookies: tuple[Header, ...]

    def added_headers(self, own: Collection[Header]) -> tuple[Header, ...]:
        """Return what to add to the app's response, given its own headers."""
        for name, value in own:
            if name.lower() == b"content-type" and _is_page_type(value):
                return _missing_page_headers(own) + self.surplus_cookies
        return self.surplus_cookies

    def __repr__(self) -> str:
        return "Grant()"  # Debug pages print local variables.


# For a public path. It rests on no login, so it never ends.
PUBLIC = Grant(b"", b"", UNKNOWN, 0, 0, ())


@lru_cache(64)
def _is_page_type(content_type: bytes) -> bool:
    return content_type.lstrip().lower().startswith((b"text/html", b"application/xhtml+xml"))


def _missing_page_headers(own: Iterable[Header]) -> tuple[Header, ...]:
    """Return the protections that a page has not chosen for itself."""
    referrer = [(b"referrer-policy", b"same-origin")]
    framing = [(b"content-security-policy", b"frame-ancestors 'self'")]
    for name, value in own:
        name = name.lower()
        if name == b"referrer-policy":
            referrer = []
        # frame-ancestors would override, and so weaken, an `X-Frame-Options: DENY`.
        elif name == b"x-frame-options" or (
            name == b"content-security-policy" and b"frame-ancestors" in value.lower()
        ):
            framing = []
    return (*referrer, *framing)
