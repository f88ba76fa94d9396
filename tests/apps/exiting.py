"""Apps that end the process as soon as they have replied."""

import os


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        headers = [(b"content-length", b"7")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"goodbye"})
        os._exit(0)


def wsgi(environ, start_response):
    start_response("200 OK", [("Content-Length", "7")])
    try:
        yield b"goodbye"
    finally:
        os._exit(0)
