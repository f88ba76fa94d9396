"""The gate in front of an aiohttp app. No policy lives here."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter

from hostlatch.activation import Gate
from hostlatch.activation.leases import CLOSE_CODE, CLOSE_REASON, GRACE_SECONDS
from hostlatch.errors import HostlatchError
from hostlatch.gate.grant import Grant
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import Request, headers_by_name, method_of
from hostlatch.messages.http import Reply, User, as_bytes, as_fields, as_text
from hostlatch.redaction import hide_tokens_in_server_logs
from hostlatch.system.peers import user_of_socket

__all__ = ["protect"]

_users: WeakKeyDictionary[object, User] = WeakKeyDictionary()
_NOT_OUTERMOST = (
    "hostlatch cannot guard a sub-application, or an app that has started. "
    "Give protect() the outermost app, before it starts."
)


def protect(app: web.Application, gate: Gate, *, public: Iterable[str] = ()) -> web.Application:
    """Put `gate` in front of `app`, in place. Only GET and HEAD of `public` paths need no login."""
    paths = PublicPaths(public)
    hide_tokens_in_server_logs()
    handle = app._handle
    tenancies: dict[AbstractStreamWriter, _Tenancy] = {}

    async def guarded(request: web.Request) -> web.StreamResponse:
        verdict = gate.check(_request_of(request), paths)
        if isinstance(verdict, Reply):
            headers = as_text(verdict.headers)
            return web.Response(status=verdict.status, headers=headers, body=verdict.body)
        tenancy = tenancies[request.writer] = _Tenancy(verdict, request)
        gate.leases.hold(tenancy)
        # The task goes on to write the response, after this function has returned.
        tenancy.task.add_done_callback(lambda _: gate.leases.release(tenancies.pop(request.writer)))
        return await handle(request)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        tenancy = tenancies[request.writer]
        tenancy.response = response
        own = as_fields(response.headers.items())
        response.headers.extend(as_text(tenancy.grant.added_headers(own)))

    async def require_outermost(_: web.Application) -> None:
        if app.pre_frozen and not app.frozen:  # As only `add_subapp` leaves it.
            raise HostlatchError(_NOT_OUTERMOST)

    if app.pre_frozen:
        raise HostlatchError(_NOT_OUTERMOST)
    # Not a middleware: those run after routing and Expect handlers, and others can get in front.
    vars(app)["_handle"] = guarded
    app.on_response_prepare.append(add_headers)
    app.on_startup.insert(0, require_outermost)
    return app


def _request_of(request: web.Request) -> Request:
    return Request(
        method_of(request.method, request.headers.get("Upgrade", "")),
        request.path,
        as_bytes(request.rel_url.raw_path),
        as_bytes(request.rel_url.raw_query_string),
        headers_by_name(request.raw_headers),
        _user_of(request),
    )


def _user_of(request: web.Request) -> User:
    user = _users.get(request.task)  # That task serves the whole connection.
    if user is None:
        user = _users[request.task] = user_of_socket(request.get_extra_info("socket"))
    return user


class _Tenancy:
    response: web.StreamResponse | None = None

    def __init__(self, grant: Grant, request: web.Request) -> None:
        self.grant = grant
        self._transport = request.transport
        task = asyncio.current_task()
        assert task is not None
        self.task = task

    def end(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self.task.get_loop().call_soon_threadsafe(self._say_farewell)

    def _say_farewell(self) -> None:
        if isinstance(self.response, web.WebSocketResponse):
            closing = self.response.close(code=CLOSE_CODE, message=CLOSE_REASON.encode())
            self._closing = asyncio.create_task(closing)
            self.task.get_loop().call_later(GRACE_SECONDS, self._cut_off)
        else:
            self._cut_off()

    def _cut_off(self) -> None:
        if self.task.cancel() and self._transport is not None:
            # Later, once `sendfile` has let go of the socket.
            self.task.get_loop().call_soon(self._transport.abort)
