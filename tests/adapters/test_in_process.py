import asyncio
import subprocess
import sys
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from hostlatch import Gate, asgi, wsgi
from hostlatch.credentials.signing import replace_secret
from hostlatch.messages.asgi import USER_KEY
from tests.support.gates import DAY, OWN, KnownGate, cookie

SIGNED_IN = [(b"host", OWN.encode()), (b"cookie", cookie().encode())]
SCOPE = {"type": "http", "method": "GET", "path": "/", "headers": SIGNED_IN, USER_KEY: "owner"}


def drive(app, gate=None, **scope):
    sent = []

    async def send(message):
        sent.append(message)

    guarded = asgi.protect(app, gate or KnownGate())
    asyncio.run(guarded(SCOPE | scope, None, send))
    return sent


async def unreachable(scope, receive, send):
    pytest.fail("the app was called")


def test_an_unknown_scope_type_never_reaches_the_app():
    with pytest.raises(RuntimeError, match="webtransport"):
        drive(unreachable, type="webtransport")


def test_a_socket_is_still_refused_on_a_server_that_cannot_send_a_status():
    assert drive(unreachable, type="websocket", headers=SIGNED_IN[:1]) == [
        {"type": "websocket.close"}
    ]


@pytest.mark.parametrize("shape", [list, tuple, iter])
def test_response_headers_may_be_any_iterable_in_any_case(shape):
    own = [(b"Content-Type", b"TEXT/HTML"), (b"content-length", b"0")]

    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": shape(own)})

    (start,) = drive(app)
    assert start["headers"][:3] == [*own, (b"referrer-policy", b"same-origin")]
    assert len(own) == 2


def test_a_stream_that_starts_after_a_revocation_sends_nothing():
    gate = KnownGate()

    async def app(scope, receive, send):
        replace_secret(gate.credentials)
        gate.reload()
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"secret", "more_body": True})
        pytest.fail("a piece was sent")

    assert [message["type"] for message in drive(app, gate)] == ["http.response.start"]


def test_the_end_of_a_login_cancels_an_unanswered_request_but_no_work_after_a_reply():
    gate, statuses, finished = KnownGate(), [], []

    async def send(message):
        statuses.append(message.get("status"))

    async def main():
        async def answered(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})
            await asyncio.wait([start(unanswered)])
            finished.append(True)

        async def unanswered(scope, receive, send):
            gate.now += DAY
            gate.make_round()
            gate.make_round()
            await asyncio.Event().wait()

        def start(app):
            return asyncio.create_task(asgi.protect(app, gate)(dict(SCOPE), None, send))

        await start(answered)

    asyncio.run(main())
    assert (statuses, finished) == ([200, None, 401, None], [True])


def test_protect_also_works_as_a_middleware():
    app, gate = Starlette(), Gate("t")
    app.add_middleware(asgi.protect, gate=gate)
    client = TestClient(app, base_url="http://localhost")
    assert client.get("/missing").status_code == 401
    client.get(f"/?token={gate.token}")
    assert client.get("/missing").status_code == 404


def test_the_apps_own_errors_pass_through():
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        raise KeyError

    with pytest.raises(KeyError):
        drive(app)


@pytest.mark.parametrize(("header", "status"), [(cookie(), "200 OK"), ("", "401 Unauthorized")])
def test_the_wsgi_adapter_obeys_pep_3333(header, status):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/html")])(b"written ")
        return iter([b"and yielded"])

    environ = {"HTTP_HOST": OWN, "HTTP_COOKIE": header, "QUERY_STRING": "", USER_KEY: "owner"}
    setup_testing_defaults(environ)
    statuses, chunks = [], []

    def start_response(status, headers):
        statuses.append(status)
        return chunks.append

    body = validator(wsgi.protect(validator(app), KnownGate()))(environ, start_response)
    chunks.extend(body)
    body.close()
    assert statuses == [status]
    assert b"".join(chunks) == (b"written and yielded" if header else b"unauthorized")


def test_importing_the_package_loads_nothing_else():
    code = "import sys; a = {*sys.modules}; import hostlatch; print(*{*sys.modules} - a)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert ours == {"hostlatch", "hostlatch.errors"}
    assert "asyncio" not in loaded
