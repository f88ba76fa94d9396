"""Lists the models of an OpenAI-compatible provider."""

import os
from typing import TYPE_CHECKING

import msgspec

from hostlatch.host.registry import Registry
from hostlatch.host.services.credentials import Credentials
from hostlatch.host.wire import RemoteError
from hostlatch.threads import in_thread

if TYPE_CHECKING:
    from yarl import URL

TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 8 * 1024 * 1024
MAX_REDIRECTS = 5


class _Model(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Model]


def register(registry: Registry, credentials: Credentials) -> None:
    async def discover(base_url: str, api_key_ref: str | None = None) -> list[str]:
        await in_thread(__import__, "aiohttp")  # Slow enough to stall other calls.
        url = _models_url(base_url)
        headers = {"Accept": "application/json"}
        if api_key_ref is not None:
            headers["Authorization"] = f"Bearer {_key(credentials, api_key_ref)}"
        body = await _fetch(url, headers)
        try:
            return [model.id for model in msgspec.json.decode(body, type=_Listing).data]
        except (ValueError, RecursionError):
            raise _failed(f"{url} did not answer with a model list. Check the base URL.") from None

    registry.add_remote("llm/discoverModels", discover, camel_case=True)


def _failed(problem: str) -> RemoteError:
    return RemoteError("llm/discovery-failed", problem)


def _models_url(base_url: str) -> "URL":
    from yarl import URL

    try:
        base = URL(base_url.strip())
        if base.scheme in ("http", "https") and base.host and base.user is base.password is None:
            return base.with_path(f"{base.path.rstrip('/')}/models", keep_query=True)
    except ValueError:
        pass
    raise _failed("The base URL must start with http:// or https:// and hold no user name.")


def _key(credentials: Credentials, ref: str) -> str:
    key = (credentials.resolve(ref) or "").strip()
    if not key:
        raise _failed(f"{ref} is not set. Store it under Credentials first.")
    if not (key.isascii() and key.isprintable()):
        raise _failed(f"{ref} holds characters that an API key cannot have. Store it again.")
    return key


async def _fetch(url: "URL", headers: dict[str, str]) -> bytes:
    """Errors carry only our own words: a provider's, or aiohttp's, may repeat the key."""
    import aiohttp

    try:
        # aiohttp drops Authorization when a redirect leaves the origin.
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as client,
            client.get(url, headers=headers, max_redirects=MAX_REDIRECTS) as response,
        ):
            if response.status != 200:
                cause = "key" if response.status in (401, 403) else "base URL"
                raise _failed(f"{url} answered HTTP {response.status}. Check the {cause}.")
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise _failed(f"{url} sent more than {MAX_RESPONSE_BYTES >> 20} MiB.")
            return bytes(body)
    except TimeoutError:
        raise _failed(f"{url} did not answer within {TIMEOUT_SECONDS} s.") from None
    except aiohttp.TooManyRedirects:
        raise _failed(f"{url} redirects too often.") from None
    except aiohttp.ClientSSLError:
        raise _failed(f"Cannot reach {url}: its TLS certificate or setup was refused.") from None
    except aiohttp.ClientConnectorDNSError:
        raise _failed(f"Cannot reach {url}: its host name is unknown.") from None
    except aiohttp.ClientConnectorError as error:
        raise _failed(f"Cannot reach {url}: {os.strerror(error.errno or 0)}.") from None
    except (aiohttp.ClientError, ValueError):
        raise _failed(f"{url} sent a broken reply.") from None
