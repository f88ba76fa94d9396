"""mypy and pyright accept every example, as an adopter would run them."""

import os
import subprocess
import sys

import pytest

from tests.support.manual import blocks, file_name, write_files
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

LITESTAR = """# with_litestar.py
from litestar import Litestar

import hostlatch

guarded = hostlatch.asgi.protect(Litestar([]), hostlatch.Gate("tool"))
hostlatch.serve(Litestar([]))
"""
# Shows that the checkers see hostlatch's types at all.
MISTAKE = """# mistake.py
import hostlatch

hostlatch.start(hostlatch.Host("tool"), port="80")
"""
CHECKERS = {
    "mypy": ["--check-untyped-defs", "--disable-error-code=import-untyped", "--no-error-summary"],
    "pyright": ["--level=error", f"--pythonpath={sys.executable}"],
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("checker", CHECKERS)
def test_the_examples_have_no_type_errors(scratch, checker):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    examples = [code for page in pages for language, code in blocks(page) if language == "python"]
    named = [
        code if file_name(code) else f"# example_{number}.py\n{code}"
        for number, code in enumerate([*examples, LITESTAR, MISTAKE])
    ]
    assert len(set(map(file_name, named))) == len(named), "two examples have one name"
    write_files(scratch / "examples", named)
    result = subprocess.run(
        [checker, *CHECKERS[checker], "."],
        cwd=scratch / "examples",
        env=os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # It would look for an update.
        capture_output=True,
        text=True,
    )
    errors = [line for line in result.stdout.splitlines() if " error: " in line]
    assert ["mistake.py" in line for line in errors] == [True], result.stdout + result.stderr
