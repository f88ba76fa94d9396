"""Packs the Python code that the worker imports."""

import io
import sys
import zipfile
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

# Starlette, with what it needs, serves exact routes.
_LIBRARIES = ("hostlatch", "starlette", "anyio", "idna", "sniffio", "typing_extensions")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def code_archive(imported: Iterable[str], msgspec_wheel: Path) -> bytes:
    """`imported` names the modules that importing the Host brought in.

    Of the author's own code, only those are published. An installed library goes in whole.
    """
    sources: dict[str, Path] = {}
    libraries = set(_LIBRARIES)
    for name in imported:
        top, file = name.partition(".")[0], getattr(sys.modules[name], "__file__", None) or ""
        if top in sys.stdlib_module_names or top in (*_LIBRARIES, "msgspec"):
            continue
        if not _INSTALL_FOLDERS.isdisjoint(Path(file).parts):
            libraries.add(top)
        elif file.endswith(".py"):
            tail = "/__init__.py" if Path(file).name == "__init__.py" else ".py"
            sources[name.replace(".", "/") + tail] = Path(file)
    for library in libraries:
        sources.update(_library_sources(library))

    files = {name: path.read_bytes() for name, path in sources.items()}
    with zipfile.ZipFile(msgspec_wheel) as wheel:
        files |= {info.filename: wheel.read(info) for info in wheel.infolist() if not info.is_dir()}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name in sorted(files):
            # A bare ZipInfo has a fixed date, so equal code gives equal bytes.
            packed.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _library_sources(name: str) -> Iterator[tuple[str, Path]]:
    spec = find_spec(name)
    if spec is None:
        return
    for folder in map(Path, spec.submodule_search_locations or ()):
        for path in folder.rglob("*.py"):
            yield f"{name}/{path.relative_to(folder).as_posix()}", path
    if spec.submodule_search_locations is None and (spec.origin or "").endswith(".py"):
        yield f"{name}.py", Path(spec.origin or "")
