import os

import pytest
import yaml

from hostlatch import HostlatchError
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import load_secret, replace_secret
from hostlatch.system import IS_WINDOWS
from hostlatch.system.files import create_private
from tests.support.gates import RECORD, SECRET, SECRET_TEXT
from tests.support.privacy import is_private, open_to_everyone

CLEAN = f"""\
# My keys
version: 1
refs:
  FIRST: café  # from the café
  # between
  SECOND: two
records:
  {RECORD}:
    kind: grant
    payload:
      version: 1
      secret: {SECRET_TEXT}
  other/thing: {{kind: grant, payload: [1e3, 0123, no]}}
# The end
"""
REFS = {"FIRST": "café", "SECOND": "two"}


@pytest.fixture
def file(scratch):
    folder = scratch / "my home é"
    folder.mkdir()
    path = folder / ".credentials.yaml"
    create_private(path).close()
    return path


def holding(file, text):
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return FileCredentials(file.parent)


def test_a_new_file_and_its_new_folders_are_private(scratch):
    home = scratch / "a" / "b"
    load_secret(FileCredentials(home))
    assert [is_private(path) for path in (home.parent, home, *home.iterdir())] == [True] * 3


SAVED_AS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "emoji": "# 🔑🔑\n" + CLEAN,
    "no last line break": CLEAN.removesuffix("\n# The end\n"),
    "trailing blanks": CLEAN.replace("\n", " \n"),
    "four spaces": CLEAN.replace("  ", "    "),
    "document marks": f"---\n{CLEAN}...\n",
    "quoted": CLEAN.replace("SECOND: two", "'SECOND': \"two\"").replace(
        "\nversion: 1", '\nversion: "1"'
    ),
    "block scalar": CLEAN.replace("two", ">-\n    two"),
    "an anchor": CLEAN.replace("[1e3", "[&x 1e3, *x"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them_are_read_and_keep_every_byte(file, text):
    credentials = holding(file, text)
    assert (credentials.refs(), load_secret(credentials)) == (REFS, SECRET)
    credentials.set_ref("THIRD", "3")
    assert FileCredentials(file.parent).refs() == REFS | {"THIRD": "3"}
    credentials.set_ref("THIRD", None)
    assert file.read_bytes() == text.encode()


def test_changes_keep_comments_and_other_entries(file):
    credentials = holding(file, CLEAN)
    credentials.set_ref("FIRST", "new")
    assert file.read_text("utf-8") == CLEAN.replace("FIRST: café", "FIRST: new")
    credentials.set_ref("FIRST", None)
    credentials.set_ref("SECOND", None)
    replace_secret(credentials)
    text = file.read_text("utf-8")
    assert [line[line.index("#") :] for line in text.splitlines() if "#" in line] == [
        "# My keys",
        "# from the café",
        "# between",
        "# The end",
    ]
    assert "  other/thing: {kind: grant, payload: [1e3, 0123, no]}\n" in text
    assert (credentials.refs(), SECRET_TEXT in text) == ({}, False)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "\ufeff",
        "# only this",
        "---\n",
        "{}",
        "version: 1\nrefs:\n",
        '{"version": 1, "refs": {}}',
    ],
)
def test_an_empty_file_is_ordinary(file, text):
    credentials = holding(file, text)
    secret = load_secret(credentials)
    credentials.set_ref("A", "b")
    again = FileCredentials(file.parent)
    assert (load_secret(again), again.refs()) == (secret, {"A": "b"})


# fmt: off
AWKWARD = [
    "no", "NO", "0123", "1e3", "0o7", "1_000", "null", "~", "true", ".inf", "2024-01-01", "1:30",
    " padded ", "a: b", "a #b", "*x", "!x", "'", '"', "a\nb\n", "\t", "\x85\u2028", "\0", "🔑", "=",
]
# fmt: on


@pytest.mark.parametrize("value", AWKWARD)
def test_values_stay_strings_for_any_yaml_reader(file, value):
    holding(file, CLEAN).set_ref("NO", value)
    assert FileCredentials(file.parent).refs()["NO"] == value
    assert yaml.safe_load(file.read_text("utf-8"))["refs"]["NO"] == value


@pytest.mark.parametrize("value", ["no", "0123", "1e3", "1_000", "2024-01-01", "true"])
def test_an_unquoted_value_means_what_was_typed(file, value):
    assert holding(file, f"version: 1\nrefs:\n  A: {value}\n").refs() == {"A": value}


BOMB = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
BROKEN = {
    "duplicate": ("version: 1\nrefs:\n  A: hunter2\n  A: hunter2\n", "line 4: duplicate"),
    "open quote": ('version: 1\nrefs:\n  A: "hunter2\n', "line 3: this is not valid YAML"),
    "tab": ("version: 1\nrefs:\n\tA: hunter2\n", "line 3: this is not valid YAML"),
    "indent": ("version: 1\nrefs:\n    A: b\n  B: hunter2\n", "line 4: this is not valid YAML"),
    "version": ("version: 2\n", "line 1: unknown version"),
    "true version": ("version: true\n", "line 1: unknown version"),
    "no version": ("refs:\n  A: hunter2\n", "add 'version: 1'"),
    "not a mapping": ("hunter2\n", "line 1: the file must"),
    "refs as a list": ("version: 1\nrefs: [hunter2]\n", "line 2: refs must"),
    "empty ref": ("version: 1\nrefs:\n  A:\n", "line 3: give the ref"),
    "ref name": ("version: 1\nrefs:\n  sk-hunter2: a\n", "line 3: name a ref"),
    "alias": ("version: 1\nrefs:\n  A: *hunter2\n", "line 3: quote"),
    "tag": ("version: 1\nrefs:\n  A: !hunter2 x\n", "line 3: quote"),
    "record": (f"version: 1\nrecords:\n  {RECORD}: hunter2\n", "line 3: a record"),
    "two documents": ("version: 1\n---\nA: hunter2\n", "line 3: a second"),
    "control": ("version: 1\n# ééé\nA: hunter2\0\n", "line 3: remove the control"),
    "Latin-1": (b"version: 1\nrefs:\n  A: hunter2\xe9\n", "line 3: save the file as UTF-8"),
    "nesting": ("version: 1\na: " + "[" * 100 + "]" * 100, "nesting is limited"),
    "alias bomb": ("version: 1\na0: &a0 x\n" + BOMB, "limited to 200000 values"),
    "size": ("#" * 9_000_000, "limited to 8 MiB"),
}


@pytest.mark.parametrize(("text", "problem"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_explained_without_its_values_and_left_alone(file, text, problem):
    credentials = holding(file, text)
    before = file.read_bytes()
    for action in (lambda: load_secret(credentials), lambda: credentials.set_ref("B", "c")):
        with pytest.raises(HostlatchError, match=problem) as raised:
            action()
        assert str(file) in str(raised.value)
        assert "hunter2" not in str(raised.value)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_a_change_that_would_leak_through_an_anchor_is_refused(file):
    text = "version: 1\nrefs:\n  A: &key one\n  B: *key\n"
    with pytest.raises(HostlatchError, match="not saved"):
        holding(file, text).set_ref("A", "two")
    assert file.read_text("utf-8") == text


def test_a_file_that_others_can_read_is_an_error_with_the_command_to_run(file):
    open_to_everyone(file)
    with pytest.raises(HostlatchError, match="open to other users") as raised:
        load_secret(FileCredentials(file.parent))
    assert (f'icacls "{file}"' if IS_WINDOWS else f"chmod 600 '{file}'") in str(raised.value)


def test_an_edit_is_seen_at_once_even_if_it_keeps_size_and_time(file):
    credentials = holding(file, CLEAN)
    assert credentials.refs() == REFS
    before = file.stat()
    file.write_bytes(CLEAN.replace("two", "owt").encode())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert credentials.refs()["SECOND"] == "owt"
    file.unlink()
    assert credentials.refs() == {}
