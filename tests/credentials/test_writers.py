"""The lock, and readers beside a writer."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hostlatch import HostlatchError
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import load_secret
from hostlatch.storage import lock
from hostlatch.system.files import create_private
from tests.support.writers import assert_racing_processes_lose_nothing


@pytest.fixture
def lock_file(home, monkeypatch):
    monkeypatch.setattr(lock, "ABANDONED_SECONDS", 0.3)
    load_secret(FileCredentials(home))
    return home / ".credentials.yaml.lock"


def dead_pid():
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        return process.pid


@pytest.mark.parametrize("holder", [lambda: f"{dead_pid()}\n", lambda: ""], ids=["dead", "empty"])
def test_an_abandoned_lock_is_broken_and_racing_writers_lose_nothing(home, lock_file, holder):
    lock_file.write_text(holder())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: FileCredentials(home).set_ref(f"K{n}", "v"), range(40)))
    assert len(FileCredentials(home).refs()) == 40
    assert [path.name for path in home.iterdir()] == [".credentials.yaml"]


@pytest.mark.slow
def test_racing_processes_lose_nothing(home):
    assert_racing_processes_lose_nothing([home] * 3)


def test_a_live_writers_lock_stops_writes_but_not_reads(home, lock_file, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.5)
    command = [sys.executable, "-S", "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as writer:
        lock_file.write_text(f"{writer.pid}\n")
        assert load_secret(FileCredentials(home))
        with pytest.raises(HostlatchError, match="Another process has held"):
            FileCredentials(home).set_ref("A", "b")
        writer.communicate(b"\n")
    assert (writer.returncode, lock_file.exists()) == (0, True)


def test_a_young_lock_is_kept_since_its_pid_may_be_another_machines(home, lock_file, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.1)
    monkeypatch.setattr(lock, "ABANDONED_SECONDS", 60)
    lock_file.write_text(f"{dead_pid()}\n")
    with pytest.raises(HostlatchError, match="Another process has held"):
        FileCredentials(home).set_ref("A", "b")


def test_the_lock_is_dshs(home, lock_file):
    with lock.locked(home / ".credentials.yaml"):
        assert lock_file.read_bytes() == b"%d\n" % os.getpid()
        with pytest.raises(FileExistsError):
            create_private(lock_file)


def test_a_write_survives_a_program_that_has_the_file_open(home, lock_file):
    with (home / ".credentials.yaml").open() as reader:
        closer = threading.Timer(0.2, reader.close)
        closer.start()
        FileCredentials(home).set_ref("A", "b")
        closer.join()
    assert FileCredentials(home).refs() == {"A": "b"}


def test_a_reader_always_finds_a_whole_file(home):
    writer, reader = FileCredentials(home), FileCredentials(home)
    secret = load_secret(writer)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [writer.set_ref("A", str(n)) for n in range(30)])
        while not writing.done():
            assert load_secret(reader) == secret
        writing.result()
    assert reader.refs() == {"A": "29"}
