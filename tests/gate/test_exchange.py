import re
import secrets

import pytest

from hostlatch import Gate, HostlatchError
from hostlatch.gate.request import WEBSOCKET
from tests.support.cookies import b64
from tests.support.gates import HostPaths, KnownGate, cookie

PRIVATE = {b"cache-control": b"no-store", b"referrer-policy": b"no-referrer"}


def test_each_gate_has_a_token_of_its_own_and_never_shows_it():
    gate = KnownGate()
    assert re.fullmatch(r"[\w-]{43}", gate.token)
    assert gate.token != KnownGate().token
    assert not gate.is_token("\ud800")
    assert gate.token not in repr(gate) + repr(gate.policy) + repr(vars(gate))
    assert "v1." not in repr(gate.ask(cookie=cookie()))


def test_the_exchange_redirects_programs_and_can_be_repeated():
    gate = KnownGate()
    for query in (f"token={gate.token}", f"a=&token={gate.token}&b=\xff"):
        reply = gate.ask(f"/?{query}")
        headers = dict(reply.headers)
        assert (reply.status, headers[b"location"]) == (303, b"/")
        assert headers.items() >= PRIVATE.items()
        assert gate.status(cookie=headers[b"set-cookie"].decode().partition(";")[0]) == "in"


def test_the_exchange_gives_browsers_a_page_that_refreshes():
    gate = KnownGate()
    reply = gate.ask(f"/?token={gate.token}", accept="text/html")
    assert reply.status == 200
    assert b'<meta http-equiv="refresh" content="0;url=/">' in reply.body
    assert dict(reply.headers).keys() >= {b"set-cookie", *PRIVATE}
    assert gate.token.encode() not in reply.body


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("HEAD", "/?token={}"),
        ("POST", "/?token={}"),
        (WEBSOCKET, "/?token={}"),
        ("GET", "/index.html?token={}"),
        ("GET", "//?token={}"),
        ("GET", "/?Token={}"),
        ("GET", "/?a=1;token={}"),
        ("GET", "/?token={}x"),
        ("GET", "/?token={0}&token={0}"),
        ("GET", "/?token={}&token="),
        ("GET", "/?token={}&%74oken"),
        ("GET", "/?token="),
        ("GET", "/?token=%ff\xff"),
    ],
)
def test_nothing_else_exchanges(method, target):
    gate = KnownGate()
    assert gate.status(target.format(gate.token), method) == 401


OLD = "j6_-WBgsb_aUgdcTbZK0d5VLYN5nC_ZCvaOHh-OzF7A"
NOT_OUR_SHAPE = [
    "token=abc&room=1",
    "token=",
    "token=a&token=b",
    f"token={OLD}x",
    f"token={OLD[1:]}é",
]


@pytest.mark.parametrize(
    ("query", "paths"),
    [
        (f"token={OLD}", None),
        (f"token=a&token={OLD}", None),
        *((query, HostPaths()) for query in NOT_OUR_SHAPE),
    ],
)
def test_an_obsolete_token_with_a_valid_cookie_is_cleaned_away(query, paths):
    gate = KnownGate()
    assert gate.status(cookie=cookie(), paths=paths) == "in"
    reply = gate.ask(f"/?{query}", cookie=cookie(), accept="text/html", paths=paths)
    assert (reply.status, dict(reply.headers)[b"location"]) == (303, b"/")
    assert b"set-cookie" not in dict(reply.headers)


@pytest.mark.parametrize("query", NOT_OUR_SHAPE)
def test_a_token_of_another_shape_is_the_apps_own_once_signed_in(query):
    gate = KnownGate()
    assert (gate.status(f"/?{query}", cookie=cookie()), gate.status(f"/?{query}")) == ("in", 401)


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("/report/42?tab=x&y=%20#top", "/report/42?tab=x&y=%20#top"),
        ("/a b/é", "/a%20b/%C3%A9"),
        ("/'\"><script>", "/%27%22%3E%3Cscript%3E"),
        ("/a//b", "/a//b"),
        pytest.param("/" + "a" * 4095, "/" + "a" * 4095, id="longest"),
    ],
)
def test_the_link_leads_to_the_landing_path(path, location):
    gate = KnownGate()
    gate.land_on(path)
    for token in (gate.token, OLD):
        reply = gate.ask(f"/?token={token}&next=/elsewhere", cookie=cookie())
        assert dict(reply.headers)[b"location"].decode() == location
    page = gate.ask(f"/?token={gate.token}", accept="text/html").body.decode()
    shown = location.replace("&", "&amp;")
    assert (f'content="0;url={shown}"' in page, f'href="{shown}"' in page) == (True, True)
    assert gate.status(f"/report/42?token={gate.token}") == 401


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        *((path, "start with /") for path in ("", "a", "http://evil.test/", " //evil.test", "?a")),
        ("//evil.test", "another host"),
        *((f"/{each}/evil.test", "not printable") for each in "\\\t\r\n\0\x1f\x7f\ud800"),
        pytest.param("/" + "a" * 4096, "limited to 4096", id="too long"),
    ],
)
def test_no_landing_path_leads_to_another_origin(path, cause):
    gate = KnownGate()
    with pytest.raises(HostlatchError, match=cause):
        gate.land_on(path)
    assert dict(gate.ask(f"/?token={gate.token}").headers)[b"location"] == b"/"


@pytest.mark.parametrize("paths", [None, HostPaths()])
def test_a_landing_path_with_a_token_of_its_own_does_not_loop(paths):
    gate = KnownGate()
    gate.land_on(f"/?token={OLD}")
    assert gate.status(f"/?token={OLD}", cookie=cookie(), paths=paths) == "in"
    assert gate.status(f"/?token={OLD}", paths=paths) == 401


@pytest.mark.parametrize(
    ("method", "target"), [("GET", "/reset?token=a"), ("POST", "/?token=a"), ("GET", "/?tokens=a")]
)
def test_elsewhere_token_is_the_apps_own_parameter(method, target):
    assert KnownGate().status(target, method, cookie=cookie()) == "in"


def test_listeners_hear_of_exchanges_alone():
    gate, heard = KnownGate(), []
    gate.on_exchange.add(lambda: heard.append(True))
    gate.ask("/?token=wrong")
    gate.ask(f"/?token={gate.token}")
    assert heard == [True]


def test_a_given_token_is_used():
    for token in (secrets.token_urlsafe(32), b64(bytes(range(16)) * 2)):
        assert KnownGate(token=token).status(f"/?token={token}") == 303


@pytest.mark.parametrize(
    "token",
    [
        "",
        "hunter2",
        "A" * 43,
        "\ud800" * 43,
        b64(bytes(range(31))),
        b64((bytes(range(15)) * 3)[:32]),
    ],
)
def test_a_weak_token_is_refused(token):
    with pytest.raises(HostlatchError, match="too weak"):
        KnownGate(token=token)


def test_the_private_hostname_is_stable_and_depends_on_secret_and_port(home, scratch):
    name = Gate("My_Tool", home=home).private_hostname(3080)
    assert re.fullmatch(r"my-tool-[a-z2-7]{12}\.localhost", name)
    assert Gate("My_Tool", home=home).private_hostname(3080) == name
    assert Gate("My_Tool", home=home).private_hostname(3081) != name
    assert Gate("My_Tool", home=scratch / "other").private_hostname(3080) != name


def test_the_private_hostname_stays_the_same_across_releases():
    assert KnownGate().private_hostname(3080) == "t-c53x5tjgmg6u.localhost"
