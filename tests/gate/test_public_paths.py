import pytest

from hostlatch import HostlatchError
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.policy import PUBLIC, WEBSOCKET
from tests.support.gates import KnownGate


def paths():
    return PublicPaths(["/health", "/static/*", "/.well-known/app.json", "/"])


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("path", ["/", "/health?a=b", "/static/a/b.css", "/.well-known/app.json"])
def test_named_paths_can_be_read(method, path):
    gate = KnownGate()
    assert gate.ask(path, method, paths()) is PUBLIC
    assert gate.status("/private", method, paths()) == 401
    assert gate.policy.upholds(PUBLIC)


@pytest.mark.parametrize("method", ["POST", "DELETE", "OPTIONS", WEBSOCKET])
def test_nothing_but_reading_is_public(method):
    assert KnownGate().status("/health", method, paths()) == 401


def test_a_public_root_still_refuses_a_wrong_token():
    assert KnownGate().status("/?token=wrong", paths=paths()) == 401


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


def test_the_raw_and_the_decoded_path_must_agree():
    fields = [(b"host", b"localhost")]
    assert (
        KnownGate().policy.check("GET", "/static/a", b"/static%2fa", b"", fields, paths()).status
        == 401
    )
    assert not paths().is_public("/\ud800", None)
    assert not paths().is_public("/admin", b"/health")
    assert paths().is_public("/health", None)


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
