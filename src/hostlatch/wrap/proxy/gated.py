"""The proxy's adapter: it asks the gate, and cuts a request off if its login ends.

No policy lives here.
"""

from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hostlatch.gate.grant import Grant
from hostlatch.gate.replies import UNAUTHORIZED
from hostlatch.gate.request import Headers
from hostlatch.messages.http import Reply
from hostlatch.server.cycle import Cycle
from hostlatch.server.heads import RequestHead
from hostlatch.wrap.proxy.route import Proxy


class GatedCycle(Cycle):
    grant: Grant
    _is_admitted = False  # And not yet over.

    def __init__(
        self, connection: HttpToolsProtocol, head: RequestHead, keep_alive: bool, proxy: Proxy
    ) -> None:
        super().__init__(connection, head, keep_alive)
        self._proxy = proxy

    def admitted(self, fields: Headers) -> None:
        """Answer the request, whose headers by name are `fields`."""
        raise NotImplementedError

    def begin(self) -> None:
        gate, request = self._proxy.gate, self.request()
        verdict = gate.check(request, self._proxy.paths)
        if isinstance(verdict, Reply):
            return self.end_with(verdict)
        self.grant = verdict
        self._is_admitted = True
        gate.leases.hold(self)
        self.admitted(request.headers)

    def login_holds(self) -> bool:
        """Cut the request off if not. Ask before each piece of a stream, in either direction."""
        if not self._proxy.gate.upholds(self.grant):
            self._cut_off()
        return self._is_admitted

    def end(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._connection.loop.call_soon_threadsafe(self._cut_off)

    def say_farewell(self) -> None:
        self.end_with(UNAUTHORIZED)

    def release(self) -> None:
        self._is_admitted = False
        self._proxy.gate.leases.release(self)

    def _cut_off(self) -> None:
        if self._is_admitted:
            self.say_farewell()
