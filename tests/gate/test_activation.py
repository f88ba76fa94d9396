import os
from unittest.mock import Mock

import pytest

from hostlatch import Gate, HostlatchError
from hostlatch.credentials import MemoryCredentials
from hostlatch.credentials.signing import load_secret, replace_secret
from hostlatch.gate.request import Request, headers_by_name
from hostlatch.gate.rules import Rules
from tests.support.cookies import b64
from tests.support.gates import (
    DAY,
    NOW,
    OWN,
    RECORD,
    SECRET,
    SECRET_TEXT,
    KnownGate,
    ask,
    cookie,
    signing_record,
    status,
)


def test_the_secret_is_loaded_once_for_each_activation_and_never_for_a_request():
    provider = Mock(wraps=KnownGate().credentials)
    gate = Gate("t", credentials=provider, clock=lambda: NOW * 10**6)
    gate.reload()
    assert status(gate, f"/?token={gate.token}") == 303
    assert (status(gate, cookie=cookie()), status(gate)) == ("in", 401)
    gate.close()
    assert [call[0] for call in provider.mock_calls] == ["record", "record"]


def test_deleting_the_record_takes_effect_at_the_next_activation():
    gate, heard = KnownGate(), []
    gate.on_reload.add(lambda: heard.append(gate.policy))
    token, grant = gate.token, gate.ask(cookie=cookie())
    gate.credentials.update_record(RECORD, lambda _: None)
    assert gate.status(cookie=cookie()) == "in"
    gate.reload()
    assert gate.status(cookie=cookie()) == 401
    assert not gate.upholds(grant)
    assert gate.token == token
    assert heard == [gate.policy]


def test_a_stream_is_upheld_while_its_host_and_cookie_hold():
    gate = KnownGate(trusted_hosts=["box"])
    local, named = gate.ask(cookie=cookie()), gate.ask(host="box", cookie=cookie("box"))
    gate.reload()
    assert (gate.upholds(local), gate.upholds(named)) == (True, True)
    with gate.reloading(Rules()):
        pass
    assert (gate.upholds(local), gate.upholds(named)) == (True, False)
    gate.now += DAY
    assert not gate.upholds(local)


def test_a_reload_keeps_the_rules_and_is_dropped_if_its_block_fails():
    gate = KnownGate(trusted_hosts=["box"])
    gate.reload()
    with pytest.raises(KeyError), gate.reloading(Rules()):
        raise KeyError
    assert gate.status(host="box") == 401


def payload(**changes):
    return {"kind": "grant", "payload": signing_record()["payload"] | changes}


@pytest.mark.parametrize(
    "record",
    [
        {},
        signing_record() | {"kind": "api-key"},
        {"kind": "grant", "payload": SECRET_TEXT},
        payload(version=2),
        payload(version=True),
        payload(secret=None),
        payload(secret=""),
        payload(secret=12),
        payload(secret=SECRET_TEXT + "="),
        payload(secret=SECRET_TEXT[:-1] + "x"),
        payload(secret=b64(SECRET[:31])),
        payload(secret=b64(SECRET + b"x")),
    ],
)
def test_an_invalid_record_fails_loudly_and_the_old_policy_serves_on(record):
    gate = KnownGate()
    gate.credentials.update_record(RECORD, lambda _: record)
    with pytest.raises(HostlatchError, match=RECORD) as raised:
        gate.reload()
    assert SECRET_TEXT[:20] not in str(raised.value)
    assert gate.credentials.record(RECORD) == record
    assert gate.status(cookie=cookie()) == "in"


def test_a_new_secret_is_random_and_the_loser_of_a_race_takes_the_winners():
    assert len({load_secret(MemoryCredentials()) for _ in range(3)}) == 3
    assert len(load_secret(MemoryCredentials())) == 32
    late = Mock(wraps=KnownGate().credentials, record=lambda _: None)
    assert load_secret(late) == SECRET


def test_each_name_has_its_own_home_and_secret():
    first, second = Gate("first"), Gate("second")
    assert load_secret(first.credentials) == load_secret(Gate("first").credentials)
    assert load_secret(first.credentials) != load_secret(second.credentials)


@pytest.mark.parametrize("name", ["", "..", "a/b", "-a", "a b", "é", "a" * 51])
def test_a_bad_name_is_refused(name):
    with pytest.raises(HostlatchError, match="not a usable name"):
        Gate(name, credentials=MemoryCredentials())


def test_a_handed_over_token_reaches_only_gates_that_hold_the_secret(home, scratch):
    parent = Gate("t", home=home)
    parent.hand_over(8000)
    (sealed,) = (value for name, value in os.environ.items() if "HOSTLATCH_SEALED" in name)
    assert parent.token not in sealed
    assert parent.token.encode().hex() not in sealed
    worker = Gate("t", home=home)
    assert (worker.token, worker.announced_port, parent.announced_port) == (
        parent.token,
        8000,
        8000,
    )
    other = Gate("t", home=scratch / "other")
    assert other.token != parent.token
    assert Gate("t", home=home, token=other.token).token == other.token

    replace_secret(parent.credentials)
    with pytest.raises(HostlatchError, match="Restart"):
        Gate("t", home=home)


def test_a_worker_lands_and_advises_as_its_parent_does(home):
    parent = Gate("t", home=home, title="Notes", advice="Ask é.")
    parent.land_on("/notes")
    parent.hand_over(8000)
    worker, own_minded = Gate("t", home=home), Gate("t", home=home, title="A", advice="Bb.")
    assert ask(worker, accept="text/html") == ask(parent, accept="text/html")
    assert b'to A</h1>\n<p id="advice">Bb.' in ask(own_minded, accept="text/html").body
    assert (worker.landing_path, own_minded.landing_path) == ("/notes", "/notes")


def test_other_rules_can_be_tried_without_taking_effect():
    gate = KnownGate()
    fields = [(b"host", OWN.encode()), (b"cookie", cookie().encode())]
    request = Request("POST", "/api/x", None, b"token=old", headers_by_name(fields), "owner")
    assert not gate.is_signed_in(request, Rules(cookie_max_age_days=0.5))
    assert gate.is_signed_in(request, Rules(cookie_max_age_days=1))
    assert gate.is_signed_in(request)
    with_token_alone = Request(
        "GET", "/", None, f"token={gate.token}".encode(), headers_by_name(fields[:1]), "owner"
    )
    assert not gate.is_signed_in(with_token_alone)


def test_one_known_token_does_not_unseal_the_next(home):
    pads = set()
    for _ in range(2):
        gate = Gate("t", home=home)
        gate.hand_over(8000)
        (name,) = (name for name in os.environ if "HOSTLATCH_SEALED" in name)
        masked = bytes.fromhex(os.environ.pop(name).rpartition(".")[2])
        pads.add(bytes(a ^ b for a, b in zip(masked, gate.token.encode(), strict=True)))
    assert len(pads) == 2


def test_a_tampered_hand_over_is_refused(home):
    Gate("t", home=home).hand_over(8000)
    (name,) = (name for name in os.environ if "HOSTLATCH_SEALED" in name)
    os.environ[name] = os.environ[name][:-4] + "0000"
    with pytest.raises(HostlatchError, match="Restart"):
        Gate("t", home=home)
