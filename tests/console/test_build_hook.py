"""The package's build, with and without npm and its registry."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support.installs import copy_of_project, pip_environment
from tests.support.servers import mock_site

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def build(project, *arguments, **environment):
    command = [sys.executable, "-m", "build", *arguments]
    return subprocess.run(
        command, cwd=project, env=pip_environment() | environment, capture_output=True, text=True
    )


def in_wheel(project):
    (wheel,) = project.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        return {os.path.basename(name) for name in archive.namelist()}


def test_python_alone_puts_xterm_and_its_licence_in_the_sdist_and_the_wheel(scratch):
    project, programs = copy_of_project(scratch), scratch / "programs"
    programs.mkdir()
    assert not shutil.which("npm", path=programs)
    built = build(project, PATH=str(programs))
    assert built.returncode == 0, built.stdout + built.stderr
    with tarfile.open(*project.glob("dist/*.tar.gz")) as sdist:
        in_sdist = {os.path.basename(name) for name in sdist.getnames()}
    assert {"xterm.js", "xterm.css", "xterm.LICENSE.txt"} <= in_sdist & in_wheel(project)


def test_the_rest_builds_when_the_registry_is_down(scratch):
    project = copy_of_project(scratch)
    with mock_site(lambda _: (503, {}, "")) as registry:
        settings = {"npm_config_registry": registry.origin, "npm_config_cache": str(scratch / "n")}
        built = build(project, "--wheel", "--no-isolation", **settings)
    assert (built.returncode, bool(registry.requests)) == (0, True)
    assert "without the terminal" in built.stdout + built.stderr
    assert {"xterm.js", "plain.js"} & in_wheel(project) == {"plain.js"}


def test_a_package_that_is_not_the_pinned_one_stops_the_build(scratch):
    project = copy_of_project(scratch)
    hook = project / "hatch_build.py"
    hook.write_text(hook.read_text().replace('==",', '=?",'))
    built = build(project, "--wheel", "--no-isolation")
    assert built.returncode != 0
    assert "not the pinned one" in built.stdout + built.stderr
