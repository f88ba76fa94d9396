"""Everything that the gate itself answers."""

from urllib.parse import urlsplit

from hostlatch.gate.landing import checked_landing_path
from hostlatch.gate.pages import NO_REFERRER, sign_in_page, signed_in_page
from hostlatch.messages.http import Reply, text_reply

UNAUTHORIZED = text_reply(401, "unauthorized")
FORBIDDEN = text_reply(403, "forbidden")


class SignedIn(Reply, frozen=True):
    """The token was traded for a cookie."""


class Distrusted(Reply, frozen=True):
    """A 403 for someone who is signed in. Their app half-works, and only `cause` can say why."""

    cause: str


class Replies:
    """The replies that a tool's author has a say in. They are the same for every request."""

    def __init__(self, landing: str, title: str | None, advice: str | None) -> None:
        self.landing = checked_landing_path(landing)
        self.landing_query = urlsplit(self.landing).query.encode()
        self.title = title
        self.advice = advice
        location = (b"location", self.landing.encode())
        self.to_landing = text_reply(303, "").with_headers([NO_REFERRER, location])
        self.signed_in_page = signed_in_page(self.landing)
        self.sign_in_page = sign_in_page(title, advice)
