"""Exact Fetch routes: a Starlette Request in, a Starlette Response out."""

from inspect import isasyncgen

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from hostlatch.asgi.tenancy import LoginEndedError
from hostlatch.host import http
from hostlatch.host.pacing import Pacer
from hostlatch.host.registry import Route
from hostlatch.host.wire import RemoteError, describe_error, logger
from hostlatch.messages.asgi import Message, Receive, Scope, Send, send_reply
from hostlatch.messages.http import text_reply


async def run_route(route: Route, scope: Scope, receive: Receive, send: Send) -> None:
    started = False
    pacer = Pacer()

    async def noting_send(message: Message) -> None:
        nonlocal started
        started = True
        await send(message)
        await pacer.step()

    try:
        response = await route.handler(Request(scope, receive))
        try:
            await response(scope, receive, noting_send)
        finally:
            # Starlette leaves an abandoned generator's clean-up to the garbage collector.
            if isasyncgen(body := getattr(response, "body_iterator", None)):
                await body.aclose()
        return None
    except (ClientDisconnect, LoginEndedError):
        return None
    except http.TooLargeError as error:
        reply = error.reply
    except RemoteError as error:
        described = bytes(describe_error(error, scope["path"])).decode()
        reply = text_reply(400, described, b"application/json")
    except HTTPException as error:
        headers = (error.headers or {}).items()
        reply = text_reply(error.status_code, error.detail).with_headers(
            (name.encode(), value.encode()) for name, value in headers
        )
    except (Exception, SystemExit):
        logger.exception("%r failed", scope["path"])
        reply = http.FAILED
    # Once started, a response can only be cut off, which the server does when we return.
    return None if started else await send_reply(scope, send, reply)
