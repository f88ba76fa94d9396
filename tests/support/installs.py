"""Installing the project as a user would, away from this checkout."""

import getpass
import os
import shutil

from tests.support.processes import ROOT

_BESIDE_SOURCE = [
    "pyproject.toml",
    "hatch_build.py",
    ".gitignore",
    "README.md",
    "LICENSE",
    "Makefile",
]


def copy_of_project(folder):
    project = folder / "project"
    made_by_a_build = shutil.ignore_patterns("__pycache__", "xterm")
    shutil.copytree(ROOT / "src", project / "src", ignore=made_by_a_build)
    for name in _BESIDE_SOURCE:
        shutil.copy(ROOT / name, project)
    return project


def pip_environment():
    """pip's own settings live in the real home."""
    return os.environ | {"HOME": os.path.expanduser(f"~{getpass.getuser()}")}
