"""The Host's plain HTTP answers, and request bodies within a limit."""

from hostlatch.messages.asgi import Message, Receive
from hostlatch.messages.http import Reply, text_reply

NOT_JSON = text_reply(400, "body is not JSON")
NOT_FOUND = text_reply(404, "not found")
NOT_ALLOWED = text_reply(405, "method not allowed").with_headers([(b"allow", b"GET, HEAD")])
WRONG_TYPE = text_reply(415, "content type must be application/json")
FAILED = text_reply(500, "the handler failed; the Host's log has the details")


class TooLargeError(Exception):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the body is limited to {limit} bytes")

    @property
    def reply(self) -> Reply:
        return text_reply(413, str(self))


def limited(receive: Receive, limit: int) -> Receive:
    """For bodies that did not declare their length."""
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise TooLargeError(limit)
        return message

    return receive_within_limit


async def read_body(receive: Receive) -> bytes | None:
    """Return None if the client left first."""
    pieces = []
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    return None
