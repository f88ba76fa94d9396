"""Finds Pyodide, and the build of msgspec that it can load."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from hostlatch.errors import HostlatchError

VERSION = "314.0.8"
OFFICIAL_URL = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
_MSGSPEC = "0.23.0"  # Not the installed one: older releases have no build for Pyodide.
_ABI, _PYTHON = "2026_0", "3.14"
_LOCK_FILE = "pyodide-lock.json"
# Scripts become .js, the one extension that every static server sends as JavaScript.
_PUBLISHED_AS = {
    "pyodide.mjs": "pyodide.js",
    "pyodide.asm.mjs": "pyodide.asm.js",
    "pyodide.asm.wasm": "pyodide.asm.wasm",
    "python_stdlib.zip": "python_stdlib.zip",
    _LOCK_FILE: _LOCK_FILE,
}


@dataclass(frozen=True)
class Runtime:
    url: str  # Absolute, or relative to the worker's script.
    script_suffix: str
    files: dict[str, bytes]  # To publish, by their path from the worker's script.


def find_runtime(location: str) -> Runtime:
    if location.startswith(("http://", "https://")):
        return Runtime(f"{location.rstrip('/')}/", ".mjs", {})
    folder = Path(location).expanduser()
    advice = f"Get one with `npm install pyodide@{VERSION}`, and name node_modules/pyodide."
    try:
        files = {
            f"pyodide/{new}": (folder / old).read_bytes() for old, new in _PUBLISHED_AS.items()
        }
        abi = json.loads(files[f"pyodide/{_LOCK_FILE}"])["info"]["abi_version"]
    except (OSError, ValueError, LookupError) as error:
        raise HostlatchError(f"{folder} is not a Pyodide folder ({error}). {advice}") from None
    if abi != _ABI:
        raise HostlatchError(
            f"{folder} holds a Pyodide for another Python than {_PYTHON}. {advice}"
        )
    return Runtime("pyodide/", ".js", files)


def _pip() -> list[str]:
    """An environment that uv or pipx made has no pip of its own."""
    if not find_spec("pip"):
        if pip := shutil.which("pip3") or shutil.which("pip"):
            return [pip]
        if uv := shutil.which("uv"):
            return [uv, "tool", "run", "pip"]
    return [sys.executable, "-m", "pip"]


def msgspec_wheel() -> Path:
    """Download it once, with pip so that the user's own index and proxy settings apply."""
    cache = user_cache_path("hostlatch", ensure_exists=True)
    platform = f"pyemscripten_{_ABI}_wasm32"
    pattern = f"msgspec-{_MSGSPEC}-*-{platform}.whl"
    if not any(cache.glob(pattern)):
        arguments = ["download", "--no-deps", "--only-binary=:all:", f"--platform={platform}"]
        arguments += [f"--python-version={_PYTHON}", f"msgspec=={_MSGSPEC}"]
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            command = [*_pip(), *arguments, "--dest", scratch]
            subprocess.run(command, capture_output=True)
            for wheel in Path(scratch).glob(pattern):
                wheel.replace(cache / wheel.name)
        if not any(cache.glob(pattern)):
            raise HostlatchError(
                "Cannot download msgspec for Pyodide. With pip and a network, run:\n"
                f"pip {' '.join(arguments)} --dest {cache}"
            )
    return next(cache.glob(pattern))
