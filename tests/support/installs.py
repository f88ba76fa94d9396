"""Installing the project as a user would, away from this checkout."""

import getpass
import os
import shutil

from tests.support.processes import ROOT


def copy_of_project(folder):
    project = folder / "project"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "Makefile"):
        shutil.copy(ROOT / name, project)
    return project


def pip_environment():
    """pip's own settings live in the real home."""
    return os.environ | {"HOME": os.path.expanduser(f"~{getpass.getuser()}")}
