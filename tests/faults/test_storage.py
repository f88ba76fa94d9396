"""Writes that are killed, run out of room, or are not allowed."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import load_secret
from hostlatch.host.services.settings_file import FileSettings
from tests.support.as_user import as_user
from tests.support.processes import HOSTLATCH, assert_clear_error

pytestmark = pytest.mark.slow

KILLS = 200
# Forks a writer for each line of input, so that 200 of them start quickly.
WRITERS = """
import itertools, os, sys
from pathlib import Path
from hostlatch.credentials.file import FileCredentials
from hostlatch.host.services.settings_file import FileSettings
from hostlatch.storage import lock

lock.ABANDONED_SECONDS = 0.02
home = Path(sys.argv[1])
for line in sys.stdin:
    if os.fork() == 0:
        credentials, settings = FileCredentials(home), FileSettings(home)
        for count in itertools.count(int(line)):
            credentials.set_ref("COUNT", str(count))
            settings.update("tool", lambda _: {"count": count})
            os.write(1, b"%d %d\\n" % (os.getpid(), count))
    os.wait()
    os.write(1, b"reaped\\n")
"""


def test_killed_writers_leave_whole_files_and_lose_no_acknowledged_write(launch, home):
    first = launch()
    first.call("credentials/set", ref="KEPT", value="x" * 20_000)
    first.stop()
    chance, acknowledged, locks_left = random.Random(0), 0, 0
    command = [sys.executable, "-c", WRITERS, home]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as writers:
        for _ in range(KILLS):
            writers.stdin.write(b"%d\n" % (acknowledged + 2))
            pid, acknowledged = map(int, writers.stdout.readline().split())
            time.sleep(chance.uniform(0, 0.01))
            os.kill(pid, signal.SIGKILL)
            while (line := writers.stdout.readline()) != b"reaped\n":
                acknowledged = int(line.split()[1])
            refs = FileCredentials(home).refs()
            assert refs["KEPT"] == "x" * 20_000
            assert int(refs["COUNT"]) - acknowledged in (0, 1)
            assert FileSettings(home).read()["tool"]["count"] - acknowledged in (0, 1)
            locks_left += any(home.glob("*.lock"))
    assert locks_left > KILLS / 4, "the kills missed the writes"
    again = launch("web", "--port", first.port)
    assert again.client.get("/", headers={"cookie": first.cookie}).status_code == 200
    again.call("credentials/set", ref="AFTER", value="x")
    again.call("settings/update", ns="connection", patch={"trustedHosts": ["box"]})
    assert {path.name for path in home.iterdir()} == {
        ".credentials.yaml",
        "hostlatch-settings.yaml",
    }


def assert_writes_fail_cleanly(web, cause):
    assert cause in web.error("credentials/set", ref="NEW", value="x" * 9000)["message"]
    update = web.error("settings/update", ns="connection", patch={"trustedHosts": ["box"]})
    assert cause in update["message"]
    assert web.client.get("/", headers={"host": "box"}).status_code == 403
    assert web.call("credentials/list") == {"refs": ["OLD"]}


@pytest.mark.parametrize("free_pages", [0, 1])
def test_a_full_disk(spawn, home, free_pages):
    home.mkdir()
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    script = f'mount -t tmpfs -o size=64k tmpfs {home} && exec "$@"'
    web = spawn(*mounted, script, "sh", HOSTLATCH, "web", "--no-open", "--port", 0, "--home", home)
    web.call("credentials/set", ref="OLD", value="x")
    inside = Path(f"/proc/{web.pid}/root{home}")
    before = (inside / ".credentials.yaml").read_bytes()
    room = os.statvfs(inside)
    (inside / "filler").write_bytes(bytes((room.f_bavail - free_pages) * room.f_frsize))
    assert_writes_fail_cleanly(web, "No space left")
    assert (inside / ".credentials.yaml").read_bytes() == before
    assert {path.name for path in inside.iterdir()} == {".credentials.yaml", "filler"}
    (inside / "filler").unlink()
    web.call("credentials/set", ref="NEW", value="x")


def test_a_read_only_home_still_serves_and_an_unreadable_file_is_explained(spawn, scratch, home):
    load_secret(FileCredentials(home))
    FileCredentials(home).set_ref("OLD", "x")
    command = [*as_user(scratch), HOSTLATCH, "web", "--no-open", "--port", "0", "--home"]
    home.chmod(0o500)
    assert_writes_fail_cleanly(spawn(*command, home, cwd="/"), "Permission denied")

    (home / ".credentials.yaml").chmod(0)
    for folder, phrase in ((home, "Cannot read"), (home / "new", "Cannot write")):
        result = subprocess.run([*command, folder], capture_output=True, text=True, cwd="/")
        assert_clear_error(result, phrase, "Permission denied", "--home")
    home.chmod(0o700)
