import shutil
import subprocess
import sys

import pytest

from tests.support.installs import copy_of_project, pip_environment


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs(spawn, scratch, source):
    project, venv = copy_of_project(scratch), scratch / "venv"

    def run(*command):
        subprocess.run(command, check=True, cwd=project, env=pip_environment())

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
    for path in ("/", "/hostlatch.js", "/ui/app.js", "/xterm/xterm.js", "/xterm/xterm.LICENSE.txt"):
        assert web.client.get(path).status_code == 200
    (package,) = venv.glob("lib/*/site-packages/hostlatch")
    assert (package / "py.typed").exists()
    assert (package / "preview" / "static" / "worker.js").exists()
