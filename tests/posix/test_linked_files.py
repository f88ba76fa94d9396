"""Credentials behind symbolic links, and permission bits."""

import os

import pytest

from hostlatch import HostlatchError
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import load_secret
from hostlatch.storage import lock
from tests.support.writers import assert_racing_processes_lose_nothing

NAME = ".credentials.yaml"


@pytest.fixture
def real(home):
    load_secret(FileCredentials(home))
    return home / NAME


def linked_home(folder, real):
    folder.mkdir()
    (folder / NAME).symlink_to(real)
    return folder


def test_homes_that_link_to_one_file_lose_no_write(scratch, home, real):
    linked = [linked_home(scratch / name, real) for name in ("one", "two")]
    assert_racing_processes_lose_nothing([home, *linked])
    assert [(folder / NAME).is_symlink() for folder in linked] == [True, True]
    assert [os.listdir(folder) for folder in (home, *linked)] == [[NAME]] * 3


@pytest.mark.parametrize("dsh_home", ["home", "linked"])
def test_dsh_is_waited_for_in_either_home(scratch, real, monkeypatch, dsh_home):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.1)
    linked = linked_home(scratch / "linked", real)
    held = scratch / dsh_home / f"{NAME}.lock"
    held.write_text(f"{os.getppid()}\n")
    with pytest.raises(HostlatchError, match=f"held {held}"):
        FileCredentials(linked).set_ref("A", "b")
    assert list(scratch.glob("*/.*.lock")) == [held]


def test_a_link_within_one_folder_does_not_wait_for_itself(home, real):
    real.rename(home / "real.yaml")
    real.symlink_to("real.yaml")
    FileCredentials(home).set_ref("A", "b")
    assert "A: " in (home / "real.yaml").read_text()


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620])
def test_any_bit_for_the_group_or_others_is_refused(home, real, mode):
    real.chmod(mode)
    with pytest.raises(HostlatchError, match=f"chmod 600 {real}"):
        load_secret(FileCredentials(home))
