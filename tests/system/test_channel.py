import errno
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hostlatch import HostlatchError
from hostlatch.system import channel
from tests.support.privacy import is_private, open_to_everyone
from tests.support.processes import eventually, open_descriptors

LISTENER = """
import time
from hostlatch.system import channel
with channel.listening(bytes.upper):
    print("listening", flush=True)
    time.sleep(60)
"""


def answers():
    try:
        return [endpoint.ask(b"hello", 10) for endpoint in channel.endpoints()]
    except channel.GoneError:
        return []


@pytest.fixture
def endpoint(scratch):
    with channel.listening(bytes.upper):
        (only,) = channel.endpoints()
        yield only


def test_questions_of_every_size_are_answered_side_by_side(endpoint, scratch):
    lines = [b"x" * size for size in (0, 1, 4096, 64 * 1024)] * 10
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda line: endpoint.ask(line, 10), lines)) == [
            line.upper() for line in lines
        ]
    assert endpoint.pid == os.getpid()
    assert is_private(scratch / "run")
    assert is_private(Path(endpoint.address))


def test_too_long_a_question_gets_no_answer(endpoint):
    with pytest.raises(ConnectionError):
        endpoint.ask(b"x" * (64 * 1024 + 1), 10)
    assert answers() == [b"HELLO"]


def test_clients_that_leave_or_say_nothing_hold_nobody_up(endpoint):
    for _ in range(20):
        channel.connect(Path(endpoint.address), 10).close()
    with closing(channel.connect(Path(endpoint.address), 10)):
        assert answers() == [b"HELLO"]


def test_an_answer_that_does_not_come_is_a_time_out():
    release = threading.Event()
    with channel.listening(lambda line: release.wait() and line):
        with pytest.raises(TimeoutError):
            channel.endpoints()[0].ask(b"hello", 0.05)
        release.set()


@pytest.mark.parametrize("what", ["entry", "folder"])
def test_the_channel_comes_back_after_it_is_deleted(endpoint, scratch, what):
    for _ in range(2):
        if what == "entry":
            os.unlink(endpoint.address)
        else:
            (scratch / "run").rename(scratch / "gone")
            shutil.rmtree(scratch / "gone")
        eventually(lambda: os.path.exists(endpoint.address))
        assert eventually(answers) == [b"HELLO"]
        assert is_private(scratch / "run")


def test_a_folder_that_is_open_to_others_is_refused(scratch):
    (scratch / "run").mkdir()
    open_to_everyone(scratch / "run")
    with pytest.raises(HostlatchError, match="open to other users"):
        channel.endpoints()


def test_a_folder_that_can_hold_no_channel_is_explained(monkeypatch):
    def refuse(_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(channel, "Listener", refuse)
    with pytest.raises(HostlatchError, match=r"Read-only.*HOSTLATCH_RUNTIME_DIR"):
        channel.listening(bytes.upper).__enter__()


def test_a_killed_listeners_entry_is_cleared_away(spawn):
    listener = spawn(sys.executable, "-c", LISTENER, wait=False)
    listener.wait_for("listening")
    assert answers() == [b"HELLO"]
    listener.process.kill()
    listener.wait()
    with pytest.raises(channel.GoneError):
        channel.endpoints()[0].ask(b"hello", 10)
    assert channel.endpoints() == []


def test_an_answer_under_way_is_delivered_before_the_channel_closes():
    asked = threading.Event()

    def answer(line):
        asked.set()
        eventually(lambda: not channel.endpoints())
        return line

    with ThreadPoolExecutor() as pool:
        with channel.listening(answer):
            reply = pool.submit(channel.endpoints()[0].ask, b"stop", 10)
            assert asked.wait(10)
        assert "hostlatch-control" not in [thread.name for thread in threading.enumerate()]
        assert reply.result() == b"stop"


def test_closing_leaves_no_thread_descriptor_or_entry(scratch):
    def use():
        with channel.listening(bytes.upper):
            assert answers() == [b"HELLO"]

    use()
    threads, descriptors = set(threading.enumerate()), open_descriptors()
    for _ in range(200):
        use()
    assert set(threading.enumerate()) <= threads
    assert open_descriptors() <= descriptors
    assert list((scratch / "run").iterdir()) == []
