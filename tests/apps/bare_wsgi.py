"""A WSGI app that uses the corners of PEP 3333."""

import json
import sys

TEXT = [("Content-Type", "text/plain")]


def app(environ, start_response):
    path = environ["PATH_INFO"]
    write = start_response("200 OK", [*TEXT, ("Content-Length", "3")] if path == "/long" else TEXT)
    if path == "/write":
        write(b"written ")
        yield b""
        yield b"and yielded"
    elif path == "/long":
        yield from (b"ab", b"cd", b"ef")
    elif path == "/lines":
        yield json.dumps([line.decode() for line in environ["wsgi.input"].readlines()]).encode()
    elif path.startswith("/fails"):
        yield b"half" if "late" in path else b""
        try:
            raise ValueError("the app's own error")
        except ValueError:
            if "unhandled" in path:
                raise
            start_response("503 Sorry", TEXT, sys.exc_info())
        yield b"sorry"
    else:
        yield f"{path}?{environ['QUERY_STRING']}".encode("latin-1")
