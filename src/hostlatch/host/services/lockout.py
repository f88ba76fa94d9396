"""Tells a page whether new connection settings would end its own login."""

from typing import Any

import msgspec

from hostlatch.activation import Gate
from hostlatch.asgi.adapter import request_of
from hostlatch.errors import HostlatchError
from hostlatch.gate.rules import MAX_COOKIE_DAYS, Rules
from hostlatch.host.registry import Registry
from hostlatch.host.services.settings import ConnectionSettings
from hostlatch.host.wire import RemoteError


def register(registry: Registry, gate: Gate) -> None:
    # A route, since the answer depends on the request's own host and cookie.
    async def lockout(request: Any) -> Any:
        from starlette.responses import JSONResponse  # Slows start-up.

        query = request.query_params
        asked = {**query, "trustedHosts": query.getlist("trustedHosts")}
        try:
            settings = msgspec.convert(asked, ConnectionSettings, strict=False)
            rules = settings.rules()
        except (msgspec.ValidationError, HostlatchError) as error:
            raise RemoteError("settings/rejected", str(error)) from None
        cause, own = None, request_of(request.scope)
        if not gate.is_signed_in(own, rules):
            any_lifetime = Rules(settings.trusted_hosts, MAX_COOKIE_DAYS)
            cause = "lifetime" if gate.is_signed_in(own, any_lifetime) else "host"
        return JSONResponse({"cause": cause})

    registry.add_route("/api/settings/lockout", lockout, ["GET"], max_body_bytes=0)
