"""GET from a model provider. Errors carry only our own words: others' may repeat the key."""

import http.client
import ipaddress
import socket
import ssl
import time
import urllib.error
import urllib.request
from urllib.parse import quote, urljoin, urlsplit, urlunsplit

from hostlatch.host.wire import RemoteError

MAX_BYTES = 8 * 1024 * 1024
MAX_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307, 308)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ADVICE = {
    401: "Check the key.",
    402: "Check the account's credit.",
    403: "Check the key, and what it may access.",
    407: "The proxy wants a login: check HTTP_PROXY.",
    408: "The provider timed out. Try again.",
    429: "The provider is limiting requests. Try again later.",
}


def failed(problem: str) -> RemoteError:
    return RemoteError("llm/discovery-failed", problem)


def origin_of(url: str) -> tuple[str, str, int]:
    """Raise ValueError unless `url` is a web address with no user name."""
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or "@" in parts.netloc:
        raise ValueError("not a web address")
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]


class ProviderClient:
    """For one discovery: its pages share the limits of time and size. Errors name `url`."""

    def __init__(self, url: str, key: str | None, seconds: float) -> None:
        self.url = url
        self._key = key
        self._deadline = time.monotonic() + seconds
        self._bytes_left = MAX_BYTES

    def get(self, url: str) -> bytes:
        """Raise TimeoutError once the time is up."""
        try:
            return self._follow(url)
        except urllib.error.URLError as error:
            if isinstance(error.reason, TimeoutError):
                raise error.reason from None
            raise failed(f"Cannot reach {self.url}: {_cause(url, error.reason)}.") from None
        except TimeoutError:
            raise
        except (OSError, ValueError, http.client.HTTPException):
            raise failed(f"{self.url} sent a broken reply.") from None

    def _follow(self, url: str) -> bytes:
        key = self._key
        for _ in range(1 + MAX_REDIRECTS):
            if origin_of(url) != origin_of(self.url):
                key = None
            with self._open(url, key) as response:
                status = response.status
                if status == 200:
                    return self._read(response)
                if status not in _REDIRECTS or "Location" not in response.headers:
                    raise failed(f"{self.url} answered HTTP {status}. {_advice(status)}")
                url = urljoin(url, response.headers["Location"])
        raise failed(f"{self.url} redirects too often.")

    def _open(self, url: str, key: str | None) -> http.client.HTTPResponse:
        # Without urllib's other handlers, every status comes back to us as it is.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        parts = urlsplit(url)
        if proxy := proxy_for(url):
            opener.add_handler(urllib.request.ProxyHandler({parts.scheme: proxy}))
        headers = {"Accept": "application/json", "User-Agent": "hostlatch"}
        if key is not None:
            headers["Authorization"] = f"Bearer {key}"
        path, query = (quote(text, "%/:@!$&'()*+,;=?") for text in (parts.path, parts.query))
        target = urlunsplit((parts.scheme, parts.netloc, path, query, ""))
        response: http.client.HTTPResponse = opener.open(
            urllib.request.Request(target, headers=headers), timeout=self._seconds_left()
        )
        return response

    def _read(self, response: http.client.HTTPResponse) -> bytes:
        body = bytearray()
        while self._seconds_left() and (chunk := response.read1(64 * 1024)):
            body += chunk
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise failed(f"{self.url} sent more than {MAX_BYTES >> 20} MiB.")
        return bytes(body)

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


def proxy_for(url: str) -> str | None:
    scheme, hostname, port = origin_of(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or _is_this_machine(hostname) or urllib.request.proxy_bypass(f"{hostname}:{port}"):
        return None
    if "://" in proxy and not proxy.startswith("http://"):
        raise failed(f"Only http:// proxies are supported. Set {scheme.upper()}_PROXY to one.")
    return proxy


def _is_this_machine(hostname: str) -> bool:
    try:
        address = ipaddress.ip_address(hostname)
    except ValueError:
        return f".{hostname.removesuffix('.')}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _advice(status: int) -> str:
    if status >= 500:
        return "The provider has a problem of its own. Try again later."
    return _ADVICE.get(status, "Check the base URL.")


def _cause(url: str, error: object) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate was refused ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed. It may want http://"
    if isinstance(error, socket.gaierror):
        cause = "the host name is unknown"
    else:
        cause = getattr(error, "strerror", None) or "the connection was not accepted"
    return f"{cause} (by way of the proxy)" if proxy_for(url) else cause
