"""A request that an ASGI app answers, in a task of its own."""

import asyncio
from contextvars import Context

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.messages.asgi import USER_KEY, App, Message, Scope
from hostlatch.server.cycle import Cycle
from hostlatch.server.heads import RequestHead, reply_head
from hostlatch.server.log import logger


class AppCycle(Cycle):
    is_over = False
    _has_given_all = False
    _news: asyncio.Event | None = None  # Most apps never wait for any.

    def __init__(
        self, connection: HttpToolsProtocol, head: RequestHead, keep_alive: bool, context: Context
    ) -> None:
        super().__init__(connection, head, keep_alive)
        self._context = context

    def scope(self) -> Scope:
        head, connection = self.head, self._connection
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": head.version,
            "server": connection.server,
            "client": connection.client,
            "scheme": "http",
            "root_path": "",
            "method": head.method,
            "path": head.path,
            "raw_path": head.raw_path,
            "query_string": head.query,
            "headers": head.headers.copy(),  # The app may change them.
            "state": connection.app_state.copy(),
            USER_KEY: head.user,
        }

    def begin(self) -> None:
        connection = self._connection
        self._task = asyncio.Task(self._run(), loop=connection.loop, context=self._context.copy())
        connection.tasks.add(self._task)

    def feed(self, data: bytes) -> None:
        super().feed(data)
        self.wake_receivers()

    def end_body(self) -> None:
        self.more_body = False
        self.wake_receivers()

    def release(self) -> None:
        self.is_over = True
        self.wake_receivers()

    async def receive(self) -> Message:
        while not self.is_over:
            self.ask_for_body()
            if self.body or not (self.more_body or self._has_given_all):
                body = self.take_body()
                self._has_given_all = not self.more_body
                return {"type": "http.request", "body": body, "more_body": self.more_body}
            await self.wait_for_news()
        return {"type": "http.disconnect"}

    async def wait_for_news(self) -> None:
        self._news = self._news or asyncio.Event()
        await self._news.wait()

    def wake_receivers(self) -> None:
        if self._news is not None:
            self._news.set()
            self._news = None

    async def send(self, message: Message) -> None:
        if self.flow.write_paused:
            await self.flow.drain()
        kind = message["type"]
        if self.transport.is_closing() and not self.response_complete:
            self.release()
            await asyncio.sleep(0)  # Or a stream that never waits would hold the loop for ever.
        elif kind == "http.response.start" and not self.response_started:
            self.start_reply(reply_head(message["status"], message.get("headers", ())))
        elif kind == "http.response.body" and self.response_started and not self.response_complete:
            self.send_body(message.get("body", b""), message.get("more_body", False))
        else:
            raise RuntimeError(f"The ASGI message {kind!r} is out of place.")

    def app_ended(self, error: BaseException | None) -> None:
        if error is None and not (self.response_started or self.is_over):
            logger.error("hostlatch: the app returned without a reply.")
        self.give_up(None if isinstance(error, asyncio.CancelledError) else error)

    async def _run(self) -> None:
        app: App = self._connection.app
        try:
            await app(self.scope(), self.receive, self.send)
        except BaseException as error:  # Even SystemExit ends only this request.
            self.app_ended(error)
        else:
            if not self.response_complete:
                self.app_ended(None)
        finally:
            self._connection.tasks.discard(self._task)
