"""The built distributions, installed and run away from this checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.installs import copy_of_project, pip_environment
from tests.support.processes import BIN

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

MAX_PACKAGES = 14


def run(*command, **options):
    return subprocess.check_output(command, env=pip_environment(), text=True, **options)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The wheel is built from the sdist, so the sdist is tried too."""
    folder = tmp_path_factory.mktemp("built")
    project = copy_of_project(folder)
    run(BIN / "uv", "build", "--out-dir", folder / "dist", project)
    shutil.rmtree(project)
    return folder / "dist"


@pytest.fixture
def wheel(dist):
    (only,) = dist.glob("*.whl")
    return only


def assert_serves_the_console(web):
    assert web.call("settings/describe")["namespaces"]
    for path in ("/", "/hostlatch.js", "/ui/app.js", "/xterm/xterm.js", "/xterm/xterm.LICENSE.txt"):
        assert web.client.get(path).status_code == 200


def test_the_wheel_and_the_sdist_pass_twine_check(dist):
    assert run(BIN / "twine", "check", "--strict", *dist.glob("hostlatch-*")).count("PASSED") == 2


def test_the_wheel_holds_the_files_that_are_not_python(wheel):
    with zipfile.ZipFile(wheel) as archive:
        modes = {info.filename: info.external_attr >> 16 for info in archive.infolist()}
    assert {"hostlatch/py.typed", "hostlatch/preview/static/worker.js"} <= modes.keys()
    assert modes["hostlatch/wrap/open-url"] & 0o777 == 0o755


def test_uvx_runs_the_wheel(spawn, scratch, wheel):
    uvx = [BIN / "uvx", "--python", sys.executable, "--from", wheel]
    web = ["hostlatch", "web", "--no-open", "--port", 0, "--home", scratch / "home"]
    assert_serves_the_console(spawn(*uvx, *web, env=pip_environment(), cwd=scratch))


@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_the_install_is_light_and_needs_no_compiler(wheel, system):
    resolve = [BIN / "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "-"]
    target = ["--python", sys.executable, "--python-platform", system, "--only-binary=:all:"]
    packages = run(*resolve, *target, input=str(wheel)).splitlines()
    assert 10 <= len(packages) <= MAX_PACKAGES, packages


def test_pip_installs_it_from_git(spawn, scratch):
    project, venv = copy_of_project(scratch), scratch / "venv"
    git = ["git", "-C", project, "-c", "user.name=t", "-c", "user.email=t@t.test"]
    for command in (["init"], ["add", "."], ["commit", "--message=t"]):
        run(*git, *command)
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin" / "pip", "install", "--quiet", f"git+file://{project}")
    shutil.rmtree(project)
    web = spawn(venv / "bin" / "hostlatch", "web", "--no-open", "--port", 0, cwd=scratch)
    assert_serves_the_console(web)
