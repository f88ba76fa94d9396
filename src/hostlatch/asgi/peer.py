"""Who sent an ASGI request. Other servers show only the two addresses, never the socket."""

from hostlatch.gate.request import Headers
from hostlatch.messages.asgi import USER_KEY, Scope
from hostlatch.messages.http import User
from hostlatch.system.peers import UNIDENTIFIED, user_at

# Servers replace the client's address by what these say; uvicorn does so by default.
_ADDRESS_HEADERS = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-port", b"x-real-ip"])
_MAX_CONNECTIONS_KEPT = 1024

# A server makes one `client` object for a connection and puts it in each of its scopes. That
# object is the key, not its value: the same address may soon be another user's. Keeping it here
# stops its id from being used again.
_users: dict[int, tuple[object, User]] = {}


def user_of(scope: Scope, headers: Headers) -> User:
    user: User | None = scope.get(USER_KEY)
    if user is not None:
        return user
    client = scope.get("client")
    if client is None or not headers.keys().isdisjoint(_ADDRESS_HEADERS):
        return UNIDENTIFIED
    known = _users.get(id(client))
    if known is None:
        if len(_users) >= _MAX_CONNECTIONS_KEPT:
            _users.clear()
        known = _users[id(client)] = (client, user_at(client, scope.get("server")))
    return known[1]
