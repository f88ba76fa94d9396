import pytest

from hostlatch import HostlatchError
from hostlatch.gate.grant import PUBLIC
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import WEBSOCKET, Request, headers_by_name
from tests.support.gates import KnownGate


def paths():
    return PublicPaths(["/health", "/static/*", "/.well-known/app.json", "/"])


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("path", ["/", "/health?a=b", "/static/a/b.css", "/.well-known/app.json"])
def test_named_paths_can_be_read(method, path):
    gate = KnownGate()
    assert gate.ask(path, method, paths()) is PUBLIC
    assert gate.status("/private", method, paths()) == 401
    assert gate.upholds(PUBLIC)


@pytest.mark.parametrize("method", ["POST", "DELETE", "OPTIONS", WEBSOCKET])
def test_nothing_but_reading_is_public(method):
    assert KnownGate().status("/health", method, paths()) == 401


def test_a_public_root_still_refuses_a_wrong_token():
    assert KnownGate().status(f"/?token={'a' * 43}", paths=paths()) == 401
    assert KnownGate().status("/?token=the-apps-own", paths=paths()) == "in"


# fmt: off
TRICKS = [
    "/health/", "/healthz", "/Health", "//health", "/health/../admin", "/health;a", "/health\n",
    "/static", "/staticx", "/static/..", "/static/../admin", "/static/./a", "/static//a",
    "/static/..;/admin", "/static/a\\..\\..\\admin", "/static/%2e%2e/admin", "/static/a\0",
]
# fmt: on


@pytest.mark.parametrize("path", TRICKS)
def test_no_trick_widens_a_path(path):
    assert KnownGate().status(path, paths=paths()) == 401


@pytest.mark.parametrize(
    ("path", "raw_path", "is_public"),
    [
        ("/static/a", b"/static%2fa", False),
        ("/health", b"/%68ealth", False),
        ("/admin", b"/health", False),
        ("/static/%2e%2e/admin", None, False),
        ("/static/\ud800", None, False),
        ("/static/é", "/static/é".encode(), False),
        ("/health", None, True),
    ],
)
def test_the_raw_and_the_decoded_path_must_agree(path, raw_path, is_public):
    request = Request("GET", path, raw_path, b"", headers_by_name([(b"host", b"localhost")]), 0)
    assert (KnownGate().check(request, paths()) is PUBLIC) == is_public


@pytest.mark.parametrize(
    "pattern",
    [
        "",
        "*",
        "/*",
        "health",
        "/a*",
        "/*/a",
        "/a/../b",
        "/a?b",
        "/é",
        "/\ud800",
        "/a/../*",
        "/a//*",
    ],
)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(HostlatchError, match="not a valid public path"):
        PublicPaths([pattern])
