"""The files in 0.1.0/ were written by that release (commit 71e1c46). Never edit them."""

import shutil
from pathlib import Path

import pytest

from hostlatch import Gate, Host
from tests.support.gates import status

RELEASED = Path(__file__).with_name("0.1.0")
WRITTEN_AT_NS = 1_799_073_881 * 10**9


@pytest.fixture(autouse=True)
def old_home(home):
    shutil.copytree(RELEASED, home)
    (home / ".credentials.yaml").chmod(0o600)
    yield
    assert {file.name: file.read_bytes() for file in home.iterdir()} == {
        file.name: file.read_bytes() for file in RELEASED.iterdir()
    }


def test_its_credentials_and_settings_open_whole(home):
    host = Host("web")
    connection = host.load(home=home).settings.current["connection"]
    assert connection.cookie_max_age_days == 45
    assert connection.trusted_hosts == ["devbox.lan", "10.0.0.2:8080"]
    values = [host.credential(ref) for ref in ("PLAIN_KEY", "PIN", "PEM")]
    assert values == ["not-a-real-key", "0123", "one\ntwo é"]


def test_its_cookie_and_its_private_hostname_still_work_for_the_owner(home):
    gate = Gate("web", home=home, cookie_max_age_days=45, clock=lambda: WRITTEN_AT_NS)
    cookie = (home / "cookie.txt").read_text().strip()
    assert (status(gate, cookie=cookie), status(gate, cookie=cookie, user=1234)) == ("in", 401)
    assert gate.private_hostname(3080) == "web-vijvtff7z6au.localhost"
    gate.close()
