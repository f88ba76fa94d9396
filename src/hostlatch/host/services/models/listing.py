"""Reads a provider's list of models, page by page."""

import asyncio
from urllib.parse import urlencode, urlsplit

import msgspec

from hostlatch.host.services.credentials import Credentials, check_new_name
from hostlatch.host.services.models.client import ProviderClient, failed, origin_of
from hostlatch.host.wire import UNDECODABLE
from hostlatch.threads import in_thread

TIMEOUT_SECONDS = 10


class _Model(msgspec.Struct):
    id: str


class _Page(msgspec.Struct):
    data: list[_Model] | None  # Ollama says null while it has no models.
    has_more: bool | None = None
    last_id: str | None = None


async def list_models(base_url: str, credentials: Credentials, ref: str | None) -> list[str]:
    key = None if ref is None else _key(credentials, ref)
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):  # Looking up a name has no time-out.
            return await in_thread(_read_pages, base_url, key)
    except TimeoutError:
        raise failed(f"The provider did not answer within {TIMEOUT_SECONDS} s.") from None


def _read_pages(base_url: str, key: str | None) -> list[str]:
    try:
        base = urlsplit(base_url.strip())
        url = base._replace(path=f"{base.path.rstrip('/')}/models", fragment="").geturl()
        origin_of(url)
    except ValueError:
        problem = "The base URL must start with http:// or https:// and hold no user name."
        raise failed(problem) from None

    client = ProviderClient(url, key, TIMEOUT_SECONDS)
    found: dict[str, None] = {}
    page_url = url
    while True:
        page = _decode(url, client.get(page_url))
        ids = [model.id for model in page.data or ()]
        is_news = not found.keys() >= set(ids)
        found |= dict.fromkeys(ids)
        if not page.has_more:
            return list(found)
        if not is_news:
            raise failed(f"{url} says that it has more models, but does not send them.")
        cursor = urlencode({"after_id": page.last_id or ids[-1]})
        page_url = f"{url}{'&' if base.query else '?'}{cursor}"


def _decode(url: str, body: bytes) -> _Page:
    try:
        page: _Page | list[_Model] = msgspec.json.decode(body, type=_Page | list[_Model])
    except (*UNDECODABLE, RecursionError):
        raise failed(f"{url} did not answer with a model list. Check the base URL.") from None
    return page if isinstance(page, _Page) else _Page(page)  # Together sends a bare array.


def _key(credentials: Credentials, ref: str) -> str:
    key = (credentials.resolve(ref) or "").strip()
    if not key:
        check_new_name(ref)
        raise failed("That credential is not set. Store it under Credentials first.")
    if not (key.isascii() and key.isprintable()):
        raise failed(f"{ref} holds characters that an API key cannot have. Store it again.")
    return key
