import io
import os

import pytest

from hostlatch.system import files
from tests.support.privacy import is_private, open_to_everyone


def test_new_files_and_folders_are_private_inside_an_open_folder(scratch):
    open_to_everyone(scratch)
    files.make_private_folder(scratch / "a" / "b")
    with files.create_private(scratch / "file") as file:
        file.write(b"one\ntwo\r\n")
    assert (scratch / "file").read_bytes() == b"one\ntwo\r\n"
    made = [scratch / "a", scratch / "a" / "b", scratch / "file"]
    assert [is_private(path) for path in (scratch, *made)] == [False, True, True, True]


def test_a_name_that_is_taken_is_never_reused(scratch):
    (scratch / "file").write_text("theirs")
    for create in (files.create_private, files.make_private_folder):
        with pytest.raises(FileExistsError):
            create(scratch / "file")
    assert (scratch / "file").read_text() == "theirs"


def test_a_log_that_others_can_read_is_closed_to_them_once(scratch):
    log = scratch / "job.log"
    log.write_text("before\n")
    open_to_everyone(log)
    with log.open("a") as stream:
        assert [files.make_stream_private(stream) for _ in range(2)] == [True, False]
        print("after", file=stream)
    assert is_private(log)
    assert log.read_text() == "before\nafter\n"


def test_a_log_that_stays_open_to_others_is_an_error(scratch, monkeypatch):
    monkeypatch.setattr(files._native, "restrict", lambda _: None)  # As on FAT or a share.
    with (scratch / "job.log").open("w") as stream:
        open_to_everyone(scratch / "job.log")
        with pytest.raises(PermissionError):
            files.make_stream_private(stream)


def test_streams_that_lead_to_no_file_are_left_alone():
    reading, writing = os.pipe()
    with open(reading) as pipe, open(writing, "w"), open(os.devnull, "w") as device:
        for stream in (pipe, device, io.StringIO(), None, object()):
            assert files.make_stream_private(stream) is False
    assert files.make_stream_private(pipe) is False
