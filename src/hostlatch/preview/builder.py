"""`hostlatch preview`: a Host's UI and code, as static files."""

import html
import json
import re
import sys
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.host.frontend import (
    BUILT_IN,
    UI_POLICY,
    check_static_folder,
    is_file_path,
    is_servable,
)
from hostlatch.preview.bundle import code_archive
from hostlatch.preview.output import replaceable_files, write_site
from hostlatch.preview.runtime import OFFICIAL_URL, find_runtime, msgspec_wheel
from hostlatch.preview.target import import_host

_OWN_FOLDER = "hostlatch-preview"
# Before any script of the page's, but after the doctype, which must stay first, and the charset.
_PROLOGUE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s*(?:<!--.*?-->|<(?:!doctype|html|head|meta\s+charset)\b[^>]*>))*",
    re.IGNORECASE | re.DOTALL,
)


def build(folder: Path, target: str | None, pyodide: str | None) -> int:
    """Return the site's size in bytes."""
    runtime = find_runtime(pyodide or OFFICIAL_URL)
    before = set(sys.modules)
    blueprint = import_host(target).blueprint
    imported = set(sys.modules) - before
    static = check_static_folder(blueprint.static or BUILT_IN)
    if folder.resolve().is_relative_to(static):
        raise HostlatchError(f"{folder} lies inside the Host's static folder. Name another.")

    config = {
        "target": target,
        "pyodide": runtime.url,
        "suffix": runtime.script_suffix,
        "prefixes": ["api", *blueprint.registry.channels],
    }
    try:
        replaceable_files(folder)  # Before the download, to refuse quickly.
        files = _static_files(static)
        files["hostlatch.js"] = (BUILT_IN / "hostlatch.js").read_bytes()
        if static == BUILT_IN:
            files = _for_any_sub_path(files)
        files["index.html"] = _with_tunnel(files["index.html"], config, static == BUILT_IN)
        own = _static_files(Path(__file__).resolve().with_name("static")) | runtime.files
        own["code.zip"] = code_archive(imported, msgspec_wheel())
        files |= {f"{_OWN_FOLDER}/{name}": content for name, content in own.items()}
        write_site(folder, files)
    except OSError as error:
        raise HostlatchError(f"Cannot build the preview: {error}") from None
    return sum(map(len, files.values()))


def _static_files(static: Path) -> dict[str, bytes]:
    """Return exactly what the real Host would serve from `static`."""
    files = {}
    for path in sorted(static.rglob("*")):
        name = path.relative_to(static).as_posix()
        if is_file_path(f"/{name}") and is_servable(path.resolve(), static):
            files[name] = path.read_bytes()
    return files


def _for_any_sub_path(files: dict[str, bytes]) -> dict[str, bytes]:
    """Make the built-in UI's URLs relative, and leave out the terminal, which it cannot use."""
    kept = {name: content for name, content in files.items() if not name.startswith("xterm/")}
    return kept | {"index.html": files["index.html"].replace(b'="/ui/', b'="ui/')}


def _with_tunnel(index: bytes, config: object, built_in: bool) -> bytes:
    attribute = html.escape(json.dumps(config))
    added = f'\n<script src="{_OWN_FOLDER}/tunnel.js" data-config="{attribute}"></script>'
    if built_in:
        added = f'\n<meta http-equiv="Content-Security-Policy" content="{UI_POLICY}">{added}'
    return _PROLOGUE.sub(lambda prologue: prologue[0] + added.encode(), index, count=1)
