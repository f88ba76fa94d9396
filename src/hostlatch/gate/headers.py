"""Request headers, as the policy reads them."""

from collections.abc import Sequence

from hostlatch.messages.http import Header

Fields = Sequence[Header]
Headers = dict[bytes, bytes]


def by_name(fields: Fields) -> Headers:
    """Lower-case the names and join the values of a repeated header with commas."""
    headers = dict(fields)
    if len(headers) == len(fields) and b"host" in headers:  # So the server lower-cases names.
        return headers
    values: dict[bytes, list[bytes]] = {}
    for name, value in fields:
        values.setdefault(name.lower(), []).append(value)
    return {name: b",".join(repeated) for name, repeated in values.items()}
