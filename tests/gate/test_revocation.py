"""Gates on a real file, with a clock that stands in for their threads."""

import gc
import os
import secrets
import threading
import time
from unittest.mock import Mock

import pytest

from hostlatch import Gate, HostlatchError
from hostlatch.activation import revocations
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import replace_secret
from tests.support.gates import DAY, KnownGate, cookie, sign_in, status
from tests.support.processes import eventually


class Clock:
    def __init__(self):
        self.now = time.time_ns()

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += int(seconds * 1e9)


class Unwatched(Gate):
    """As when the process was suspended, so that its thread has not run."""

    def watch(self):
        pass


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(revocations, "time", Mock(wraps=time, sleep=clock.sleep))
    return clock


@pytest.fixture
def new_gate(home, clock):
    return lambda **options: Unwatched("t", **{"home": home, "clock": clock} | options)


def revoke(home):
    credentials = FileCredentials(home)
    replace_secret(credentials)
    revocations.Revocations(credentials.location).record()


def old_logins(gate):
    """Return a function that says how this moment's cookie and token fare."""
    signed_in, token = sign_in(gate), gate.token
    return lambda at=gate: (status(at, cookie=signed_in), status(at, f"/?token={token}"))


def test_each_revocation_is_in_force_by_the_time_it_returns(new_gate, home):
    gate, heard = new_gate(trusted_hosts=["box"]), []
    gate.land_on("/report")
    gate.on_reload.add(lambda: heard.append(gate.token))
    for count in (1, 2):
        fare, hostname = old_logins(gate), gate.private_hostname(1)
        assert fare() == ("in", 303)
        revoke(home)
        assert fare() == (401, 401)
        assert status(gate, host="box", cookie=sign_in(gate, host="box")) == "in"
        assert gate.private_hostname(1) != hostname
        assert (len(heard), heard[-1]) == (count, gate.token)


def test_the_token_and_the_hostname_are_never_stale(new_gate, home):
    first, second = new_gate(), new_gate()
    token, hostname = first.token, second.private_hostname(1)
    revoke(home)
    assert (first.token != token, second.private_hostname(1) != hostname) == (True, True)


def test_requests_do_no_io_while_the_last_look_is_fresh(new_gate, monkeypatch, clock):
    gate = new_gate()
    signed_in = sign_in(gate)
    looks = Mock(return_value=None)
    monkeypatch.setattr(revocations.Revocations, "stamp", looks)
    for seconds, count in [(0.5, 0), (0.2, 1), (0.1, 1), (-0.7, 2)]:
        clock.sleep(seconds)
        status(gate, cookie=signed_in)
        assert looks.call_count == count
    clock.sleep(60)
    gate._make_round()
    assert (status(gate, cookie=signed_in), looks.call_count) == ("in", 3)
    gate.close()
    assert (status(gate, cookie=signed_in), looks.call_count) == ("in", 4)


def test_a_hand_edit_or_a_deleted_marker_waits_for_the_next_activation(new_gate, home, clock):
    new_gate()
    revoke(home)
    gate = new_gate()
    fare = old_logins(gate)
    replace_secret(gate.credentials)
    clock.sleep(60)
    assert fare() == ("in", 303)
    (home / ".credentials.yaml.revoked").unlink()
    clock.sleep(60)
    assert fare() == ("in", 303)
    gate.reload()
    assert fare() == (401, 303)


@pytest.mark.parametrize("through", ["home", "linked"])
def test_it_reaches_every_home_that_links_to_the_file(new_gate, home, scratch, through):
    gates = [new_gate()]
    (scratch / "linked").mkdir()
    (scratch / "linked" / ".credentials.yaml").symlink_to(home / ".credentials.yaml")
    gates += [new_gate(home=scratch / "linked"), new_gate(home=scratch / "other")]
    fares = [old_logins(gate) for gate in gates]
    revoke(scratch / through)
    assert [fare() for fare in fares] == [(401, 401), (401, 401), ("in", 303)]


@pytest.mark.parametrize("shared_by", ["environment", "argument"])
def test_workers_agree_on_the_new_token_whenever_they_start(new_gate, home, shared_by):
    given = {"token": secrets.token_urlsafe(32)} if shared_by == "argument" else {}
    stranger, parent = new_gate(), new_gate(**given)
    if not given:
        parent.hand_over(8000)
    workers = [new_gate(**given)]
    for _ in range(2):
        fare = old_logins(parent)
        revoke(home)
        assert fare() == (401, 401)
        workers.append(new_gate(**given))
        assert {worker.token for worker in workers} == {parent.token}
        assert {fare(worker) for worker in workers} == {(401, 401)}
        assert stranger.token != parent.token
    assert len((home / ".credentials.yaml.revoked-tokens").read_text().split()) == 2


def test_nobody_gets_in_until_the_new_secret_can_be_loaded(new_gate, home, caplog):
    gate = new_gate()
    fare, file = old_logins(gate), home / ".credentials.yaml"
    revoke(home)
    intact = file.read_bytes()
    file.write_text("version: [")
    assert (fare(), fare()) == ((401, 401), (401, 401))
    assert status(gate, host="evil.test") == 403
    assert len(caplog.records) == 1
    assert str(file) in caplog.text
    file.write_bytes(intact)
    assert status(gate, cookie=sign_in(gate)) == "in"
    assert fare() == (401, 401)


def test_a_slow_reload_neither_delays_nor_undoes_a_revocation(new_gate, home):
    gate = new_gate()
    fare = old_logins(gate)
    with gate.reloading():
        revoke(home)
        assert fare() == (401, 401)
    assert fare() == (401, 401)


def test_a_token_is_revoked_even_if_that_cannot_be_written_down(new_gate, home):
    gate = new_gate()
    fare = old_logins(gate)
    (home / ".credentials.yaml.revoked-tokens").symlink_to(home / "no" / "such")
    revoke(home)
    assert (fare(), status(gate, cookie=sign_in(gate))) == ((401, 401), "in")


def test_a_marker_that_cannot_be_written_is_an_error(new_gate, home):
    new_gate()
    (home / ".credentials.yaml.revoked").mkdir()
    with pytest.raises(HostlatchError, match="keep their old logins"):
        revoke(home)


def test_a_failing_listener_stops_nothing(new_gate, home, caplog):
    gate, heard = new_gate(), []
    gate.on_reload.update([lambda: 1 / 0, lambda: heard.append(True)])
    fare = old_logins(gate)
    revoke(home)
    assert (fare(), heard) == ((401, 401), [True])
    assert "ZeroDivisionError" in caplog.text


def test_a_lease_ends_one_round_after_its_login_unless_it_was_released():
    gate = KnownGate()
    brief, lasting = (
        gate.ask(cookie=cookie()),
        gate.ask(cookie=cookie(expiresAt=gate.now + 2 * DAY)),
    )
    lapsing, finishing, staying = Mock(grant=brief), Mock(grant=brief), Mock(grant=lasting)
    for tenant in (lapsing, finishing, staying):
        gate.leases.hold(tenant)
    gate.make_round()
    gate.now += DAY
    gate.make_round()
    assert lapsing.end.call_count == 0
    gate.leases.release(finishing)
    for _ in range(3):
        gate.make_round()
        assert [tenant.end.call_count for tenant in (lapsing, finishing, staying)] == [1, 0, 0]


@pytest.mark.parametrize("ended_by", ["close", "garbage"])
def test_the_gates_thread_notices_by_itself_and_does_not_outlive_it(home, clock, ended_by):
    before = set(threading.enumerate())
    gate, heard = Gate("t", home=home), threading.Event()
    gate.on_reload.add(heard.set)
    status(gate)
    gate.watch()
    (thread,) = set(threading.enumerate()) - before
    assert thread.daemon
    revoke(home)
    assert heard.wait(15)
    if ended_by == "close":
        gate.close()
    else:
        del gate
        eventually(lambda: (gc.collect(), thread.is_alive())[1] is False)
    assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_worker_gets_a_thread_of_its_own(home):
    gate = Gate("t", home=home)
    status(gate)
    with gate.reloading():  # The child inherits the lock, held.
        if (child := os.fork()) == 0:
            try:
                status(gate)
                gate.land_on("/")
                os._exit(threading.active_count())
            finally:
                os._exit(0)
    gate.close()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
