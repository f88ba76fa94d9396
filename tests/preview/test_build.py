import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.processes import APPS, ROOT, assert_clear_error, cli

pytestmark = pytest.mark.slow

PYODIDE = ROOT / "build" / "pyodide"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_missing_pyodide_folder_or_a_wrong_target_writes_nothing(scratch):
    site = scratch / "site"
    assert_clear_error(cli("preview", site, "--pyodide", scratch / "nope"), "npm install")
    assert_clear_error(cli("preview", site, "flasky:app", cwd=APPS), "Only a Host")
    assert not site.exists()


@pytest.mark.parametrize("foreign", ["index.html", "notes/mine.txt"])
def test_a_rebuild_replaces_its_own_files_and_nobody_elses(scratch, foreign):
    site = scratch / "site"
    assert cli("preview", site, "--pyodide", PYODIDE).returncode == 0
    publishers = [site / name for name in (".nojekyll", "CNAME", ".git/HEAD")]
    for file in publishers:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert cli("preview", site).returncode == 0
    assert all(file.exists() for file in publishers)
    assert not [*site.rglob("*.wasm"), *site.rglob("xterm*")]
    (site / foreign).parent.mkdir(exist_ok=True)
    (site / foreign).write_text("mine")
    before = contents(site)
    assert_clear_error(cli("preview", site), foreign)
    assert_clear_error(cli("preview", site / foreign), "not a folder")
    assert contents(site) == before


def test_nothing_private_is_published(launch):
    project = Path.home() / "project"
    ui = project / "ui"
    ui.mkdir(parents=True)
    (ui / "index.html").write_text("<!doctype html>")
    (project / "helper.py").write_text("")
    (project / "unused.py").write_text("KEY = 'private-value'")
    (project / "mine.py").write_text(
        "import helper, hostlatch\nhost = hostlatch.Host('mine', static='ui')"
    )
    (ui / "link.txt").symlink_to(project / "unused.py")
    server = launch("serve", "mine:host", "--home", ui, cwd=project)
    server.call("credentials/set", ref="KEY", value="private-value")
    server.call("settings/update", ns="connection", patch={"trustedHosts": ["private-value"]})

    assert_clear_error(cli("preview", ui / "site", "mine:host", cwd=project), "inside")
    assert cli("preview", "site", "mine:host", cwd=project).returncode == 0
    with zipfile.ZipFile(project / "site" / "hostlatch-preview" / "code.zip") as code:
        assert {"mine.py", "helper.py"} <= set(code.namelist())
        published = b"".join(
            [*map(code.read, code.namelist()), *contents(project / "site").values()]
        )
    for private in ("private-value", Path.home(), ROOT):
        assert str(private).encode() not in published


def test_the_socket_server_has_no_bypass(web):
    claims = {"hostlatch-retried-after": "401", "hostlatch.admitted": "1"}
    assert httpx.post(f"{web.origin}/api/settings/describe", headers=claims).status_code == 401
