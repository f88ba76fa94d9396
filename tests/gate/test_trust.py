import base64
import hashlib
import re
from unittest.mock import Mock

import pytest

from hostlatch import HostlatchError
from hostlatch.activation import complaints
from hostlatch.gate.grant import Grant
from hostlatch.gate.pages import UNKNOWN_HOST_PAGE
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import WEBSOCKET, Request, headers_by_name, method_of
from tests.support.gates import OWN, HostPaths, KnownGate, cookie

LINK = {"sec_fetch_mode": "navigate", "sec_fetch_dest": "document"}


@pytest.mark.parametrize(
    ("host", "authority"),
    [
        ("localhost", "localhost"),
        ("LOCALHOST:80", "localhost"),
        ("a.b-c.localhost:65535", "a.b-c.localhost:65535"),
        ("127.255.0.9:1", "127.255.0.9:1"),
        ("[::1]:3080", "[::1]:3080"),
        ("[::1]:80", "[::1]"),
        ("a." * 122 + "localhost:65535", "a." * 122 + "localhost:65535"),
    ],
)
def test_loopback_hosts_are_trusted_under_their_normal_spelling(host, authority):
    assert KnownGate().status(host=host, cookie=cookie(authority)) == "in"


# fmt: off
UNTRUSTED = [
    None, "", "evil.test", "localhost.", ".localhost", "a..localhost", "notlocalhost",
    "localhost.evil.test", "127.evil.test", "127.0.0.1.evil.test", "128.0.0.1", "10.0.0.127",
    "0.0.0.0", "127.1", "127.0.0.01", "127.0.0.256", "0177.0.0.1", "0x7f.0.0.1", "127.0.0.0x1",
    "2130706433", "127", "127.a.1", "[::]", "[::2]", "::1", "[0:0:0:0:0:0:0:1]",
    "[::ffff:127.0.0.1]", "[::1%lo]", "[:::]", "user@localhost", "localhost/", "localhost?a",
    "localhost#a", "local\thost", " localhost", "localhost\n", "localhost:", "localhost:0",
    "localhost:080", "localhost:65536", "localhost:1:2", "localhost,localhost", "\xe9.localhost",
    "a." * 126 + "localhost",
]
# fmt: on


@pytest.mark.parametrize("host", UNTRUSTED)
def test_every_other_host_is_forbidden_even_with_its_cookie_or_the_token(host):
    gate = KnownGate()
    assert gate.status(host=host, cookie=cookie(host or "")) == 403
    assert gate.status(f"/?token={gate.token}", host=host) == 403
    assert gate.status("/health", paths=PublicPaths(["/health"]), host=host) == 403


@pytest.mark.parametrize(
    ("entry", "host", "status"),
    [
        ("box.lan", "box.lan", 401),
        ("Box.LAN", "BOX.lan:9", 401),
        ("box.lan", "a.box.lan", 403),
        ("box.lan:9", "box.lan:9", 401),
        ("box.lan:9", "box.lan:10", 403),
        ("box.lan:9", "box.lan", 403),
        ("box.lan:80", "box.lan", 401),
        ("box.lan:80", "box.lan:81", 403),
        ("[fd00::2]", "[fd00::2]:9", 401),
        ("10.0.0.2", "10.0.0.2:9", 401),
    ],
)
def test_trusted_host_entries(entry, host, status):
    assert KnownGate(trusted_hosts=[entry]).status(host=host) == status


@pytest.mark.parametrize(
    "entry",
    [
        "",
        "*",
        "*.lan",
        "http://a",
        "a/",
        "u@a",
        "a:",
        " a",
        "10.1",
        "a.0x1",
        "[fd00:0::2]",
        "é",
        "\ud800",
    ],
)
def test_a_bad_trusted_host_stops_construction(entry):
    with pytest.raises(HostlatchError, match="bare host"):
        KnownGate(trusted_hosts=[entry])


def test_one_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(HostlatchError, match="list"):
        KnownGate(trusted_hosts="box")
    with pytest.raises(HostlatchError, match="list"):
        PublicPaths("/")


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost", "in"),
        ("HTTP://LOCALHOST:80", "in"),
        ("http://localhost:81", 403),
        ("http://127.0.0.1", 403),
        ("http://evil.test", 403),
        ("https://localhost", 403),
        ("http://localhost/", 403),
        ("localhost", 403),
        ("null", 403),
        ("", 403),
    ],
)
def test_origin_must_be_the_requests_own(origin, status):
    gate = KnownGate()
    signed_in = {"host": "localhost", "cookie": cookie("localhost")}
    assert gate.status(**signed_in) == "in"
    assert gate.status(**signed_in, origin=origin) == status


@pytest.mark.parametrize("site", ["same-origin", "none"])
def test_own_site_is_admitted(site):
    assert KnownGate().status(method="POST", cookie=cookie(), sec_fetch_site=site) == "in"


@pytest.mark.parametrize("site", ["cross-site", "same-site", "unheard-of", ""])
def test_other_sites_may_only_link_to_pages(site):
    gate = KnownGate()
    base = {"cookie": cookie(), "sec_fetch_site": site, "paths": HostPaths()}
    assert gate.status(cookie=cookie()) == "in"
    assert gate.status("/page", **base, **LINK) == "in"
    assert gate.status("/page", **base | {"cookie": None}, **LINK) == 401
    assert gate.status("/page", **base) == 403
    assert gate.status("/api/x", **base, **LINK) == 403
    assert gate.status("/page", "POST", **base, **LINK) == 403
    assert gate.status("/page", WEBSOCKET, **base, **LINK) == 403
    assert gate.status("/page", **base, **LINK | {"sec_fetch_dest": "iframe"}) == 403
    assert gate.status("/page", **base, **LINK | {"sec_fetch_mode": "no-cors"}) == 403
    assert gate.status("/page", **base, **LINK, origin="http://evil.test") == 403


def test_a_library_apps_pages_can_be_linked_to():
    assert KnownGate().status("/api", cookie=cookie(), sec_fetch_site="cross-site", **LINK) == "in"


@pytest.mark.parametrize(
    ("site", "status"), [("same-origin", "in"), ("none", 403), ("cross-site", 403), (None, 403)]
)
def test_a_null_origin_passes_only_where_the_browser_says_that_it_is_our_own(site, status):
    headers = {"cookie": cookie(), "sec_fetch_site": site, **LINK}
    assert KnownGate().status(origin="null", **headers) == status
    assert KnownGate().status(origin="http://evil.test", **headers) == 403


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("box.lan", "https://box.lan", "in"),
        ("box.lan:443", "https://box.lan", "in"),
        ("box.lan:9", "https://box.lan:9", "in"),
        ("box.lan:9", "http://box.lan:9", "in"),
        ("box.lan:9", "https://box.lan", 403),
        ("box.lan:9", "http://box.lan:80", 403),
        ("box.lan", "https://box.lan:9", 403),
        ("box.lan", "https://evil.test", 403),
        ("box.lan", "ftp://box.lan", 403),
        ("localhost:9", "https://localhost:9", 403),
    ],
)
def test_https_is_the_own_origin_of_a_trusted_host_but_of_no_loopback_name(host, origin, status):
    gate = KnownGate(trusted_hosts=["box.lan", "localhost"])
    assert gate.status(host=host, origin=origin, cookie=cookie(host)) == status


def admits(gate, *fields):
    request = Request("GET", "/", None, b"", headers_by_name(fields), "owner")
    return isinstance(gate.check(request, PublicPaths(())), Grant)


@pytest.mark.parametrize("spell", [bytes.lower, bytes.title, bytes.upper])
@pytest.mark.parametrize(
    ("name", "value"),
    [(b"origin", b"http://evil.test"), (b"sec-fetch-site", b"cross-site"), (b"host", b"evil.test")],
)
def test_each_header_counts_in_any_case_whatever_was_admitted_before(spell, name, value):
    gate, own = KnownGate(), [(b"host", OWN.encode()), (b"cookie", cookie().encode())]
    assert admits(gate, *own)
    assert admits(gate, *((spell(name), value) for name, value in own))
    assert not admits(gate, *own, (spell(name), value))
    assert not admits(gate, (spell(name), value), *own)


def test_a_handshake_is_told_from_a_read_and_a_request_shows_nothing_of_itself():
    upgrades = ["", "h2c", "websocket", "h2c, WebSocket"]
    assert [method_of("GET", each) for each in upgrades] == ["GET", "GET", WEBSOCKET, WEBSOCKET]
    assert repr(Request("GET", "/", None, b"token=a", headers_by_name([]), 0)) == "Request()"


def test_the_sign_in_page_may_run_its_own_script_and_no_other():
    page = KnownGate().ask(accept="text/html")
    headers, (script,) = dict(page.headers), re.findall(rb"<script>(.*)</script>", page.body, re.S)
    allowed = base64.b64encode(hashlib.sha256(script).digest())
    assert headers[b"content-security-policy"].endswith(b"script-src 'sha256-%s'" % allowed)
    assert headers[b"content-type"] == b"text/html; charset=utf-8"
    assert b"<h1>Open the launch link to sign in</h1>" in page.body


def test_repeated_cookie_headers_are_all_read():
    cookies = [(b"Cookie", b"a=1"), (b"cookie", cookie().encode()), (b"COOKIE", b"b=2")]
    assert admits(KnownGate(), (b"host", OWN.encode()), *cookies)


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"origin": "http://localhost:5173"}, "Origin is 'http://localhost:5173'"),
        ({"origin": "\x1b[2J\n\x9b" + "x" * 999}, r"Origin is '\x1b[2J\n\x9bxxx"),
        ({"sec_fetch_site": "same-site"}, "Sec-Fetch-Site is 'same-site'"),
        ({"host": "box.lan"}, "Host, 'box.lan', is not trusted"),
    ],
)
def test_a_403_for_a_signed_in_user_is_logged_with_its_cause(caplog, headers, cause):
    gate = KnownGate()
    strangers = [None, cookie(expiresAt=gate.now), cookie(user=1234), cookie()[:-1]]
    (refusal,) = {gate.ask(cookie=each, **headers) for each in strangers}
    assert caplog.messages == []
    logged = gate.ask(cookie=cookie(), **headers)
    assert (logged.status, logged.headers, logged.body) == (403, refusal.headers, refusal.body)
    (message,) = caplog.messages
    assert cause in message
    assert len(message) < 400


def test_those_complaints_are_rate_limited(caplog, monkeypatch):
    gate = KnownGate()
    for seconds in (100, 100, 109, 110, 111):
        monkeypatch.setattr(complaints, "time", Mock(monotonic=Mock(return_value=seconds)))
        gate.ask(cookie=cookie(), origin=f"at-{seconds}")
    assert [message.split("'")[1] for message in caplog.messages] == ["at-100", "at-110"]


def test_refusals_are_words_for_programs_and_constant_pages_for_people():
    gate = KnownGate()
    page = {"accept": "TEXT/HTML,*/*", "paths": HostPaths()}
    assert gate.ask("/x").body == b"unauthorized"
    assert gate.ask("/api/x", **page).body == b"unauthorized"
    assert gate.ask("/x", WEBSOCKET, **page).body == b"unauthorized"
    assert gate.ask("/api/x", host="evil.test", **page).body == b"forbidden"
    assert gate.ask("/<x>", host="evil.test", **page) == UNKNOWN_HOST_PAGE
    assert b"Other sites" in gate.ask(origin="null", **page).body
    assert b"--trusted-host" in UNKNOWN_HOST_PAGE.body

    missing = gate.ask("/", **page)
    assert missing.status == 401
    assert b"hostlatch" not in missing.body, "that command may not be on the PATH"
    assert b'href=""' in missing.body
    assert (b"cache-control", b"no-store") in missing.headers
    assert gate.ask("/?token=wrong", **page) == missing
    assert gate.ask("/<x>", cookie=cookie(expiresAt=1), **page) == missing


def test_the_authors_title_and_advice_stay_text():
    gate = KnownGate(title="<b>Notes</b>", advice="Run `notes <url>` & {retry}.")
    gate.land_on("/notes")
    gate.reload()
    gate.present()
    body = gate.ask(accept="text/html").body.decode()
    assert "<h1>Sign in to &lt;b&gt;Notes&lt;/b&gt;</h1>" in body
    assert "Run `notes &lt;url&gt;` &amp; {retry}." in body
    gate.present(title="Diary", advice="Ask again.")
    body = gate.ask(accept="text/html").body.decode()
    assert ("Sign in to Diary" in body, "Ask again." in body) == (True, True)
    assert dict(gate.ask(f"/?token={gate.token}").headers)[b"location"] == b"/notes"


def test_a_refused_frame_can_show_its_reason():
    frame = {"sec_fetch_site": "cross-site", "sec_fetch_dest": "iframe", "accept": "text/html"}
    reply = KnownGate().ask(**frame)
    assert b"frame" in reply.body
    assert b"frame-ancestors" not in dict(reply.headers)[b"content-security-policy"]
