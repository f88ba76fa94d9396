"""The static frontend: an index that needs the login, and assets that do not."""

import os
import re
from contextlib import suppress
from pathlib import Path

from hostlatch.errors import HostlatchError
from hostlatch.host import http
from hostlatch.messages.asgi import Receive, Scope, Send, send_reply
from hostlatch.messages.http import Header, Reply
from hostlatch.storage.home import SETTINGS_FILE, StrPath

BUILT_IN = Path(__file__).resolve().with_name("static")
CLIENT_PATH = "/hostlatch.js"
INDEX_PATH = "/index.html"
# xterm.js colours its cells with inline styles.
UI_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'"
)

_MAX_RANGE_BYTES = 200
_SMALL_BYTES = 256 * 1024
# Browsers insist on these, and the registry of a Windows machine often has them wrong.
_STRICT_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}
# No hidden file or folder, and nothing that a file system would trim or resolve.
_PLAIN_PATH = re.compile(r"(?:/[^./\\\0][^/\\\0]*)+(?<=\w)")


def is_file_path(path: str) -> bool:
    return "." in path.rpartition("/")[2] and _PLAIN_PATH.fullmatch(path) is not None


def is_asset(path: str) -> bool:
    return is_file_path(path) and not path.lower().endswith(INDEX_PATH)


def is_servable(real: StrPath, folder: StrPath) -> bool:
    """Whether a path, with its links resolved, is a file that `folder` may hand out."""
    # Strings, since pathlib would take longer than serving the file does.
    real, inside = os.fspath(real), os.path.join(folder, "")
    return (
        real.startswith(inside)
        and is_file_path("/" + real.removeprefix(inside).replace(os.sep, "/"))
        and os.path.basename(real).lower() != SETTINGS_FILE
        and os.path.isfile(real)
    )


def check_static_folder(folder: Path) -> Path:
    real = folder.resolve()
    if not is_servable((real / "index.html").resolve(), real):
        raise HostlatchError(f"{folder} has no index.html. Name the folder of your built UI.")
    return real


class Frontend:
    def __init__(self, folder: Path) -> None:
        self._folder = check_static_folder(folder)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        from starlette.staticfiles import StaticFiles  # Slows start-up.

        path = scope["path"]
        asset = is_asset(path)
        if scope["method"] not in ("GET", "HEAD"):
            is_file = asset or path in ("/", INDEX_PATH)
            return await send_reply(scope, send, http.NOT_ALLOWED if is_file else http.NOT_FOUND)
        file = self._find_asset(path) if asset else self._find_page(path)
        if file is None:
            return await send_reply(scope, send, http.NOT_FOUND)
        scope = {**scope, "headers": list(filter(_is_modest, scope["headers"]))}
        status = os.stat(file)
        response = StaticFiles().file_response(file, status, scope)
        response.headers.update(_asset_headers(path) if asset else self._page_headers())
        is_whole = response.status_code == 200 and b"range" not in dict(scope["headers"])
        if is_whole and status.st_size <= _SMALL_BYTES and scope["method"] == "GET":
            # Starlette would change threads three times for it, which takes far longer.
            with open(file, "rb", buffering=0) as opened:
                body = opened.read(status.st_size)
            return await send_reply(scope, send, Reply(200, tuple(response.raw_headers), body))
        return await response(scope, receive, send)

    def _find_asset(self, path: str) -> str | None:
        file = _find(BUILT_IN if path == CLIENT_PATH else self._folder, path)
        # A link, or a file system that folds names, must not make the index public.
        with suppress(FileNotFoundError):
            if file and os.path.samefile(file, f"{self._folder}{INDEX_PATH}"):
                return None
        return file

    def _find_page(self, path: str) -> str | None:
        nested = path.removesuffix("index.html").removesuffix("/") + INDEX_PATH
        return _find(self._folder, nested) or _find(self._folder, INDEX_PATH)

    def _page_headers(self) -> dict[str, str]:
        headers = {"content-type": "text/html; charset=utf-8", "cache-control": "no-store"}
        if self._folder == BUILT_IN:
            headers["content-security-policy"] = f"{UI_POLICY}; frame-ancestors 'self'"
        return headers


def _is_modest(header: Header) -> bool:
    """Anyone can send a Range, and before 0.49.1 Starlette parses it in quadratic time."""
    name, value = header
    return name != b"range" or len(value) <= _MAX_RANGE_BYTES


def _find(folder: Path, path: str) -> str | None:
    with suppress(OSError):
        if is_file_path(path):
            real = os.path.realpath(f"{folder}{path}", strict=True)
            return real if is_servable(real, folder) else None
    return None


def _asset_headers(path: str) -> dict[str, str]:
    import mimetypes  # Slows start-up.

    media_type = _STRICT_TYPES.get(os.path.splitext(path)[1]) or mimetypes.guess_type(path)[0]
    media_type = media_type or "application/octet-stream"
    charset = "; charset=utf-8" if media_type.startswith("text/") else ""
    return {"content-type": media_type + charset, "cache-control": "no-cache"}
