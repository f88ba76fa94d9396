import pytest

from hostlatch import HostlatchError
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.policy import WEBSOCKET, Grant
from hostlatch.gate.replies import UNKNOWN_HOST
from tests.support.gates import OWN, KnownGate, cookie

LINK = {"sec_fetch_mode": "navigate", "sec_fetch_dest": "document"}


class ApiPaths:
    def is_api(self, path):
        return path.startswith("/api")

    def is_public(self, path, raw_path):
        return False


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
    base = {"cookie": cookie(), "sec_fetch_site": site, "paths": ApiPaths()}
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


@pytest.mark.parametrize("lower", [(), (b"host",), (b"cookie",)])
def test_a_server_that_keeps_header_case_neither_breaks_nor_poisons_the_cache(lower):
    gate = KnownGate()

    def admits(*fields):
        fields = [(name if name in lower else name.title(), value) for name, value in fields]
        return isinstance(gate.policy.check("GET", "/", b"/", b"", fields, PublicPaths(())), Grant)

    host, valid = (b"host", OWN.encode()), (b"cookie", cookie().encode())
    assert admits(host, valid, (b"x", b"1"), (b"x", b"2"))
    assert not admits(host)
    assert not admits((b"host", b"evil.test"), valid)


def test_header_names_count_in_any_case_and_repeats_are_not_lost():
    def verdict(*fields):
        return KnownGate().policy.check("GET", "/", None, b"", fields, PublicPaths(()))

    for host in (b"Host", b"HOST"):
        assert isinstance(verdict((host, OWN.encode()), (b"Cookie", cookie().encode())), Grant)
    cookies = [(b"cookie", text.encode()) for text in ("a=1", cookie(), "b=2")]
    assert isinstance(verdict((b"host", OWN.encode()), *cookies), Grant)
    assert verdict((b"host", b"evil.test"), (b"host", OWN.encode())).status == 403


def test_refusals_are_words_for_programs_and_constant_pages_for_people():
    gate = KnownGate()
    page = {"accept": "TEXT/HTML,*/*", "paths": ApiPaths()}
    assert gate.ask("/x").body == b"unauthorized"
    assert gate.ask("/api/x", **page).body == b"unauthorized"
    assert gate.ask("/x", WEBSOCKET, **page).body == b"unauthorized"
    assert gate.ask("/api/x", host="evil.test", **page).body == b"forbidden"
    assert gate.ask("/<x>", host="evil.test", **page) == UNKNOWN_HOST.page
    assert b"Other sites" in gate.ask(origin="null", **page).body
    assert b"--trusted-host" in UNKNOWN_HOST.page.body

    missing = gate.ask("/", **page)
    assert b"hostlatch url" in missing.body
    assert b'href="/"' in missing.body
    assert (b"cache-control", b"no-store") in missing.headers
    assert gate.ask("/?token=wrong", **page) == missing
    assert gate.ask("/<x>", cookie=cookie(expiresAt=1), **page) == missing
