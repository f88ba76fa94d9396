"""An ordinary Tornado app, with the same endpoints as fast.py."""

import asyncio
import hashlib
import json
import os
from contextlib import suppress

from tornado.iostream import StreamClosedError
from tornado.web import Application, RequestHandler, StaticFileHandler
from tornado.websocket import WebSocketHandler

MEBIBYTE = bytes(range(256)) * 4096
state = {"streams": 0, "uploads": []}


class Index(RequestHandler):
    def get(self):
        self.write("<h1>the app</h1>")


class Health(RequestHandler):
    def get(self):
        self.write({"pid": os.getpid()})


class State(RequestHandler):
    def get(self):
        self.write(state)


class Events(RequestHandler):
    async def get(self):
        self.left = asyncio.Event()
        state["streams"] += 1
        self.set_header("content-type", "text/event-stream")
        self.write("data: first\n\n")
        await self.flush()
        await self.left.wait()
        state["streams"] -= 1

    def on_connection_close(self):
        self.left.set()


class Download(RequestHandler):
    async def get(self):
        with suppress(StreamClosedError):
            for _ in range(int(self.get_argument("mebibytes"))):
                self.write(MEBIBYTE)
                await self.flush()


class Whole(RequestHandler):
    def get(self):
        self.write(MEBIBYTE * int(self.get_argument("mebibytes")))


class Upload(RequestHandler):
    def put(self):
        state["uploads"].append(hashlib.sha256(self.request.body).hexdigest())
        self.write(json.dumps(state["uploads"][-1]))


class Reply(RequestHandler):
    def post(self):
        self.clear_header("Content-Type")
        for name, value in json.loads(self.request.body):
            self.add_header(name, value)


class Socket(WebSocketHandler):
    def check_origin(self, origin):
        return True

    def on_message(self, message):
        self.write_message(message)


class Echo(RequestHandler):
    def get(self):
        headers = [[name.lower(), value] for name, value in self.request.headers.get_all()]
        self.write({"target": self.request.uri, "headers": headers})


def fill(app):
    """Called after `protect`, which must cover what is added later."""
    named = [Health, State, Events, Download, Whole, Upload, Reply]
    rules = [(f"/{handler.__name__.lower()}", handler) for handler in named]
    static = ("/static/(.*)", StaticFileHandler, {"path": os.path.dirname(__file__)})
    part = Application([("/echo/.*", Echo)])
    app.add_handlers(".*", [("/", Index), ("/ws", Socket), *rules, static, ("/echo/.*", part)])
