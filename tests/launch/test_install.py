import getpass
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.processes import ROOT


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs(spawn, scratch, source):
    project, venv = scratch / "project", scratch / "venv"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)

    def run(*command):
        # pip's own settings live in the real home.
        env = os.environ | {"HOME": os.path.expanduser(f"~{getpass.getuser()}")}
        subprocess.run(command, check=True, cwd=project, env=env)

    if source == "wheel":
        run(sys.executable, "-m", "build")
        (requirement,) = (project / "dist").glob("*.whl")
    else:
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=t", "-c", "user.email=t@t.test", "commit", "--message=t")
        requirement = f"git+file://{project}"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin" / "pip", "install", "--quiet", requirement)
    shutil.rmtree(project)

    web = spawn(venv / "bin" / "hostlatch", "web", "--no-open", "--port", 0, cwd=scratch)
    assert web.call("settings/describe")["namespaces"]
    for path in ("/", "/hostlatch.js", "/ui/app.js"):
        assert web.client.get(path).status_code == 200
    (package,) = venv.glob("lib/*/site-packages/hostlatch")
    assert (package / "py.typed").exists()
    assert (package / "preview" / "static" / "worker.js").exists()
