import json

import pytest

from hostlatch import HostlatchError
from hostlatch.gate.policy import CACHE_SIZE
from tests.support.cookies import b64, cookie_for, name_for, signed, unb64
from tests.support.gates import DAY, NOW, OWN, SECRET, KnownGate, cookie, sign_in

FROM_DSH = (
    "dsh-auth-VPhEEcLKeqRDBoBalzN2Nm7CnfxKhLE00pKIDWxt1sw=v1.eyJ2ZXJzaW9uIjoxLCJhdXRob3JpdHkiOiIx"
    "MjcuMC4wLjE6MzA4MCIsImlzc3VlZEF0IjoxNzk4OTA4ODMxOTI5LCJleHBpcmVzQXQiOjE4MDE1MDA4MzE5Mjl9."
    "KisdK-Y2ctxCP5pXWGt0kQOMAjkqLEobs49cLkmRWfc"
)
NAME, _, VALUE = cookie().partition("=")
CLAIMS = {"version": 1, "authority": OWN, "issuedAt": NOW, "expiresAt": NOW + DAY}


def set_cookies(headers):
    return [value.decode() for name, value in headers if name == b"set-cookie"]


def test_the_cookie_is_byte_for_byte_dshs_with_exactly_these_attributes():
    gate = KnownGate()
    attributes = "Max-Age=2592000; Path=/; Expires=Mon, 01 Feb 2027 16:53:51 GMT"
    assert set_cookies(gate.ask(f"/?token={gate.token}").headers) == [
        f"{FROM_DSH}; {attributes}; HttpOnly; SameSite=Strict"
    ]
    assert gate.status(cookie=FROM_DSH) == "in"


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("now", "status"), [(NOW - 1, 401), (NOW, "in"), (NOW + DAY - 1, "in"), (NOW + DAY, 401)]
)
def test_the_lifetime_is_absolute_and_rechecked_on_every_request(now, status, warm):
    gate = KnownGate()
    if warm:
        assert gate.ask(cookie=cookie()).surplus_cookies == ()
    gate.now = now
    assert gate.status(cookie=cookie()) == status


def test_a_cookie_may_not_span_more_than_the_lifetime_configured_now():
    gate = KnownGate(cookie_max_age_days=1)
    assert gate.status(cookie=cookie(expiresAt=NOW + DAY)) == "in"
    assert gate.status(cookie=cookie(issuedAt=NOW - 1)) == 401


@pytest.mark.parametrize(
    "days", [0, -1, 1 / 86_401, 3651, float("nan"), float("inf"), True, "30", None]
)
def test_a_bad_lifetime_stops_construction(days):
    with pytest.raises(HostlatchError, match="lifetime"):
        KnownGate(cookie_max_age_days=days)


@pytest.mark.parametrize(("days", "seconds"), [(1 / 86_400, 1), (0.5, 43_200), (3650, 315_360_000)])
def test_the_lifetime_sets_max_age(days, seconds):
    gate = KnownGate(cookie_max_age_days=days)
    assert f"Max-Age={seconds};" in set_cookies(gate.ask(f"/?token={gate.token}").headers)[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"version": 2},
        {"version": True},
        {"version": "1"},
        {"authority": "127.0.0.1:3081"},
        {"authority": None},
        {"issuedAt": True},
        {"issuedAt": str(NOW)},
        {"issuedAt": NOW - 0.5},
        {"issuedAt": -(2**53)},
        {"expiresAt": 2**53},
        {"expiresAt": float("nan")},
        {"expiresAt": None},
        {"user": None},
        {"user": "anyone"},
    ],
)
def test_a_well_signed_but_invalid_payload_is_refused(changes):
    assert KnownGate().status(cookie=cookie(**changes)) == 401


@pytest.mark.parametrize(
    ("start", "status"),
    [(2**53 - 1 - DAY, "in"), (2**53 - DAY, 401), (1 - 2**53, "in"), (-(2**53), 401)],
)
def test_times_must_be_safe_integers_whatever_the_clock_says(start, status):
    gate = KnownGate()
    gate.now = start
    assert gate.status(cookie=cookie(issuedAt=start, expiresAt=start + DAY)) == status


@pytest.mark.parametrize("body", [b64(b"[]"), b64(b"{}"), b64(b"{"), b64(b'"\xff"'), "A", "AAAAA"])
def test_a_well_signed_body_that_holds_no_claims_is_refused(body):
    assert KnownGate().status(cookie=f"{NAME}={signed(SECRET, body)}") == 401


def test_only_canonical_base64_counts():
    payload = json.dumps(CLAIMS).encode()
    body = b64(payload + b" " * ((1 - len(payload)) % 3))  # Its last character has spare bits.
    value = signed(SECRET, body)
    gate = KnownGate()
    assert gate.status(cookie=f"{NAME}={value}") == "in"
    assert gate.status(cookie=f"{NAME}={signed(SECRET, body[:-1] + chr(ord(body[-1]) + 1))}") == 401
    assert gate.status(cookie=f"{NAME}={value[:-1]}{chr(ord(value[-1]) + 1)}") == 401
    assert gate.status(cookie=f"{NAME}={value}=") == 401


def test_changing_any_one_character_invalidates_a_cookie():
    gate = KnownGate()
    for at, character in enumerate(FROM_DSH):
        changed = FROM_DSH[:at] + ("B" if character == "A" else "A") + FROM_DSH[at + 1 :]
        assert gate.status(cookie=changed) == 401


@pytest.mark.parametrize(
    "header", [f"x{NAME}={VALUE}", f"x={NAME}={VALUE}", f"{name_for('localhost')}={VALUE}"]
)
def test_the_value_counts_only_under_its_own_name(header):
    assert KnownGate().status(cookie=header) == 401


@pytest.mark.parametrize(
    "neighbour",
    [
        '{"a": "b; c"}',
        'a="unclosed',
        "bare",
        "\xe9=\xff",
        f"{NAME}=junk",
        cookie(expiresAt=NOW),
        cookie(authority="localhost"),
        cookie_for(b"another secret", OWN),
    ],
)
def test_other_cookies_never_matter(neighbour):
    gate = KnownGate()
    assert gate.status(cookie=f"{neighbour}; {cookie()}") == "in"
    assert gate.status(cookie=f"{cookie()};{neighbour}") == "in"


def pile(count):
    return [cookie(f"127.0.0.1:{4000 + age}", issuedAt=NOW - age) for age in range(count)]


def expired_names(headers):
    expired = "=; Max-Age=0; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT"
    return {value.partition("=")[0] for value in set_cookies(headers) if expired in value}


@pytest.mark.parametrize("others", [0, 11, 12, 40])
def test_an_exchange_keeps_our_newest_twelve_cookies(others):
    gate = KnownGate()
    reply = gate.ask(f"/?token={gate.token}", cookie="; ".join(reversed(pile(others))))
    assert expired_names(reply.headers) == {each.partition("=")[0] for each in pile(others)[11:]}


def test_pruning_spares_other_secrets_other_hostnames_and_the_cookie_in_use():
    strangers = [
        cookie_for(b"another secret", "127.0.0.1:1", issuedAt=0),
        cookie("localhost:2", issuedAt=0),
        cookie("not a host", issuedAt=0),
        cookie("127.0.0.1:3", authority="127.0.0.1:4", issuedAt=0),
    ]
    in_use = cookie(issuedAt=NOW - 1000)
    grant = KnownGate().ask(cookie="; ".join([*strangers, in_use, *pile(12)]))
    assert expired_names(grant.added_headers([])) == {name_for("127.0.0.1:4011")}


def test_the_cache_is_used_and_bounded():
    gate = KnownGate()
    first = gate.ask(cookie=cookie())
    assert gate.ask("/other?a=b", cookie=cookie()) is first
    for number in range(CACHE_SIZE):
        assert gate.status(cookie=f"{cookie()}; n={number}") == "in"
    assert gate.ask(cookie=cookie()) is not first


USERS = ["owner", "unknown", 0, 1234]


@pytest.mark.parametrize("signer", USERS)
def test_a_cookie_works_only_for_the_user_who_signed_in(signer):
    gate = KnownGate()
    theirs = sign_in(gate, user=signer)
    claims = json.loads(unb64(theirs.split(".")[1]))
    assert claims.get("user") == (None if signer == "owner" else signer)
    for user in USERS * 2:
        assert gate.status(cookie=theirs, user=user) == ("in" if user == signer else 401)
        assert gate.status(user=user) == 401
    assert gate.upholds(gate.ask(cookie=theirs, user=signer))


def test_another_users_cookie_gets_the_usual_401_and_hides_no_valid_one():
    gate, theirs = KnownGate(), cookie(user=1234)
    assert gate.ask(cookie=theirs, accept="text/html") == gate.ask(accept="text/html")
    assert gate.status(cookie=f"{theirs}; {cookie()}") == "in"
