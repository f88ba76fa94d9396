"""Which address the tool is called by, and what becomes of its own in a reply."""

import asyncio
import gzip
import re

import pytest

from hostlatch.wrap.proxy.probe import Answer, probe

HTML = b"Content-Type: text/html"


def reply(status, *headers, body=b""):
    lines = [b"HTTP/1.1 %d X" % status, *headers, b"Content-Length: %d" % len(body)]
    return b"\r\n".join([*lines, b"", body])


def header(head, name):
    return re.search(rb"(?i)\n%s: (.*)\r" % name, head)[1]


def script_from(host):
    return b'<script src="http://%s/app.js"></script>' % host


def names_seen(proxy):
    proxy.ask("POST /", f"Origin: http://{proxy.authority}", "X-Forwarded-Host: evil.test")
    head = proxy.tool.heads[-1]
    origin = header(head, b"origin").removeprefix(b"http://")
    return {
        each.decode() for each in (header(head, b"host"), header(head, b"x-forwarded-host"), origin)
    }


@pytest.mark.parametrize("keep_host", [True, False])
def test_host_origin_and_forwarded_host_agree(proxy_to, keep_host):
    proxy = proxy_to(reply(200, HTML, body=b"relative links only"), keep_host=keep_host)
    assert names_seen(proxy) == {proxy.authority if keep_host else proxy.tool.authority}


@pytest.mark.parametrize(("landing", "page"), [("/", b"/"), ("/", b"/ui/"), ("/ui/#top", b"/ui/")])
def test_a_tool_that_builds_links_from_any_host_gets_the_browsers(proxy_to, caplog, landing, page):
    def answer(connection, head):
        host = header(head, b"host")
        if head.split()[1] == page:
            connection.sendall(reply(200, HTML, body=script_from(host)))
        elif landing == "/":
            connection.sendall(reply(307, b"Location: http://" + host + page))
        else:
            connection.sendall(reply(404))

    proxy = proxy_to(answer, keep_host=False)
    proxy.gate.land_on(landing)
    assert proxy.ask(f"GET {page.decode()}").body == script_from(proxy.authority.encode())
    assert (names_seen(proxy), caplog.text) == ({proxy.authority}, "")


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_tool_that_refuses_other_hosts_keeps_its_own_with_one_hint(
    proxy_to, caplog, is_compressed
):
    def answer(connection, head):
        host = header(head, b"host")
        if host != proxy.tool.authority.encode():
            connection.sendall(reply(400))
        elif is_compressed and b"gzip" in head:
            squeezed = gzip.compress(script_from(host))
            connection.sendall(reply(200, HTML, b"Content-Encoding: gzip", body=squeezed))
        else:
            connection.sendall(reply(200, HTML, body=script_from(host)))

    proxy = proxy_to(answer, keep_host=False)
    assert [proxy.ask("GET /", "Accept-Encoding: gzip").status for _ in range(2)] == [200, 200]
    assert caplog.text.count("--keep-host") == 1


def test_an_address_in_running_text_is_no_link(proxy_to, caplog):
    def answer(connection, head):
        connection.sendall(reply(200, HTML, body=b"See http://%s/" % header(head, b"host")))

    proxy = proxy_to(answer, keep_host=False)
    assert (names_seen(proxy), caplog.text) == ({proxy.tool.authority}, "")


def test_a_tool_whose_links_ignore_the_host_gets_no_useless_hint(proxy_to, caplog):
    def answer(connection, head):
        connection.sendall(reply(200, HTML, body=script_from(proxy.tool.authority.encode())))

    proxy = proxy_to(answer, keep_host=False)
    assert (names_seen(proxy), caplog.text) == ({proxy.tool.authority}, "")


@pytest.mark.parametrize(
    ("name", "sent", "expected"),
    [
        ("Refresh", "5; url=http://127.0.0.1:PORT/a", "5; url=OURS/a"),
        ("Refresh", "0;URL='http://localhost:PORT'", "0;URL='OURS'"),
        ("Refresh", "0; url=/?to=http://localhost:PORT/", None),
        ("Link", "<http://localhost:PORT/a>; rel=a, <//[::1]:PORT/b>", "<OURS/a>; rel=a, <OURS/b>"),
        ("Location", "http://localhost:PORT0/", None),
        ("Location", "http://localhost:PORT@other.test/", None),
    ],
)
def test_the_closed_address_in_a_header_becomes_the_browsers(proxy_to, name, sent, expected):
    def filled(text):
        return text.replace("PORT", str(proxy.tool.port)).replace(
            "OURS", f"http://{proxy.authority}"
        )

    proxy = proxy_to(lambda to, _: to.sendall(reply(200, f"{name}: {filled(sent)}".encode())))
    assert proxy.ask().headers[name] == filled(expected or sent)


def test_the_same_headers_are_translated_for_each_of_the_browsers_addresses(proxy_to):
    def answer(connection, head):
        connection.sendall(reply(302, b"Location: http://localhost:%d/a" % proxy.tool.port))

    proxy = proxy_to(answer)
    for name in ("127.0.0.1", "localhost", "127.0.0.1"):
        proxy.sign_in_at(name)
        assert proxy.ask().headers["location"] == f"http://{name}:{proxy.port}/a"
        assert names_seen(proxy) == {f"{name}:{proxy.port}"}


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (reply(200, HTML, *[b"X: y"] * 140, b"Content-Length: 0"), Answer.PAGE),
        (reply(302, b"Location: /lab"), Answer.PAGE),
        (reply(404, HTML), Answer.OTHER_HTTP),
        (reply(200, b"Content-Type: application/json"), Answer.OTHER_HTTP),
        (b"HTTP/1.0 400 Bad Request\r\n\r\nSent an HTTP request to an HTTPS server.", Answer.TLS),
        (b"\x15\x03\x03\x00\x02\x02\x46", Answer.TLS),
        (b"\0\0\0\x04\0\0\0\0\0", Answer.NOT_HTTP),
        (b"", Answer.CLOSED),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_probe_says_what_answers(scripted_tool, sent, answer):
    tool = scripted_tool(lambda to, _: to.sendall(sent) or True)

    async def ask():
        return await probe(await tool.connect(), tool.authority)

    assert asyncio.run(ask()) is answer
