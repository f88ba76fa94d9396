"""The static frontend: an index that needs the login, and assets that do not."""

import mimetypes
import os
import re
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from hostlatch.errors import HostlatchError
from hostlatch.host import http
from hostlatch.messages.asgi import Receive, Scope, Send, send_reply
from hostlatch.messages.http import Header, Reply
from hostlatch.storage.cache import FileCache
from hostlatch.storage.home import SETTINGS_FILE

BUILT_IN = Path(__file__).resolve().with_name("static")
CLIENT_PATH = "/hostlatch.js"
INDEX_PATH = "/index.html"
UI_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'"
)

_MAX_CACHED_BYTES = 256 * 1024
_MAX_CACHED_FILES = 256
# No hidden file or folder, and nothing that a file system would trim or resolve.
_PLAIN_PATH = re.compile(r"(?:/[^./\\\0][^/\\\0]*)+(?<=\w)")


def is_file_path(path: str) -> bool:
    return "." in path.rpartition("/")[2] and _PLAIN_PATH.fullmatch(path) is not None


def is_asset(path: str) -> bool:
    return is_file_path(path) and not path.lower().endswith(INDEX_PATH)


def is_servable(real: Path, folder: Path) -> bool:
    """Whether a path, with its links resolved, is a file that `folder` may hand out."""
    return (
        real.is_relative_to(folder)
        and is_file_path(f"/{real.relative_to(folder).as_posix()}")
        and real.name.lower() != SETTINGS_FILE
        and real.is_file()
    )


def check_static_folder(folder: Path) -> Path:
    real = folder.resolve()
    if not is_servable((real / "index.html").resolve(), real):
        raise HostlatchError(f"{folder} has no index.html. Name the folder of your built UI.")
    return real


class _File(NamedTuple):
    path: str
    headers: tuple[Header, ...]
    etag: bytes
    reply: Reply | None  # None for a file that is too large to keep.


class Frontend:
    def __init__(self, folder: Path) -> None:
        self._folder = check_static_folder(folder)
        # Failures are not cached, so only files that exist take a place.
        self._cache_for = lru_cache(_MAX_CACHED_FILES)(self._new_cache)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        asset = is_asset(path)
        if scope["method"] not in ("GET", "HEAD"):
            is_file = asset or path in ("/", INDEX_PATH)
            return await send_reply(scope, send, http.NOT_ALLOWED if is_file else http.NOT_FOUND)
        file = self._find(path) if asset else self._find_page(path)
        if file is None:
            return await send_reply(scope, send, http.NOT_FOUND)
        headers = dict(scope["headers"])
        if file.reply and headers.get(b"if-none-match") == file.etag:
            return await send_reply(scope, send, Reply(304, ((b"etag", file.etag),), b""))
        if file.reply and b"range" not in headers:
            return await send_reply(scope, send, file.reply)
        return await _send_from_disk(file, scope, receive, send)

    def _find_page(self, path: str) -> _File | None:
        nested = path.removesuffix("index.html").removesuffix("/") + INDEX_PATH
        own = self._find(nested) if nested != INDEX_PATH and _PLAIN_PATH.fullmatch(nested) else None
        return own or self._find(INDEX_PATH)

    def _find(self, path: str) -> _File | None:
        with suppress(OSError):
            return self._cache_for(path).get()
        return None

    def _new_cache(self, path: str) -> FileCache[_File]:
        folder = BUILT_IN if path == CLIENT_PATH else self._folder
        os.stat(f"{folder}{path}")
        return FileCache(f"{folder}{path}", partial(self._load, folder, path))

    def _load(self, folder: Path, path: str) -> _File:
        real = Path(os.path.realpath(f"{folder}{path}"))
        if not is_servable(real, folder):
            raise FileNotFoundError
        # A link, or a file system that folds names, must not make the index public.
        if is_asset(path) and real.samefile(f"{self._folder}{INDEX_PATH}"):
            raise FileNotFoundError
        headers = _headers(path, built_in=folder == BUILT_IN)
        if real.stat().st_size > _MAX_CACHED_BYTES:
            return _File(str(real), headers, b"", None)
        body = real.read_bytes()
        etag = b'"%x-%x"' % (len(body), crc32(body))
        reply = Reply(
            200, (*headers, (b"etag", etag), (b"content-length", b"%d" % len(body))), body
        )
        return _File(str(real), headers, etag, reply)


def _headers(path: str, *, built_in: bool) -> tuple[Header, ...]:
    media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
    charset = "; charset=utf-8" if media_type.startswith("text/") else ""
    headers = [
        (b"content-type", (media_type + charset).encode()),
        (b"cache-control", b"no-cache" if is_asset(path) else b"no-store"),
    ]
    if built_in and path == INDEX_PATH:
        headers.append(
            (b"content-security-policy", f"{UI_POLICY}; frame-ancestors 'self'".encode())
        )
    return tuple(headers)


async def _send_from_disk(file: _File, scope: Scope, receive: Receive, send: Send) -> None:
    from starlette.staticfiles import StaticFiles  # Slows start-up, and few UIs need it.

    response = StaticFiles().file_response(file.path, os.stat(file.path), scope)
    response.headers.update({name.decode(): value.decode() for name, value in file.headers})
    await response(scope, receive, send)
