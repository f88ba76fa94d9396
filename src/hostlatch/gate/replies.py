"""Everything that the gate itself sends. No reply echoes any part of a request."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from hostlatch.messages.http import Header, Reply, text_reply


class Refusal(NamedTuple):
    plain: Reply
    page: Reply


def _reply(status: int, content_type: bytes, body: bytes, *extra: Header) -> Reply:
    headers = (
        (b"content-type", content_type + b"; charset=utf-8"),
        (b"content-length", b"%d" % len(body)),
        (b"cache-control", b"no-store"),
    )
    return Reply(status, headers + extra, body)


_NO_REFERRER = (b"referrer-policy", b"no-referrer")
_PAGE_POLICY = (
    b"default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">{head}
<link rel="icon" href="data:,"><title>{title}</title>
<style>:root{{color-scheme:light dark;font:16px/1.5 system-ui}}
body{{max-width:34rem;margin:18vh auto;padding:0 1rem}}h1{{font-size:1.4rem}}</style>
<h1>{title}</h1>
{text}
"""


def _page(status: int, title: str, text: str, head: str = "") -> Reply:
    body = _PAGE.format(title=title, text=text, head=head).encode()
    policy = (b"content-security-policy", _PAGE_POLICY)
    return _reply(status, b"text/html", body, _NO_REFERRER, policy)


def _refusal(status: int, word: str, title: str, text: str) -> Refusal:
    return Refusal(text_reply(status, word), _page(status, title, text))


TO_CLEAN_ROOT = _reply(303, b"text/plain", b"", _NO_REFERRER, (b"location", b"/"))

# After a click on another site, browsers withhold a Strict cookie on a redirect's next hop.
# A refresh is a new navigation, made by our own page.
SIGNED_IN_PAGE = _page(
    200,
    "Signed in",
    '<p><a href="/">Continue</a></p>',
    head='<meta http-equiv="refresh" content="0;url=/">',
)
NOT_SIGNED_IN = _refusal(
    401,
    "unauthorized",
    "Open the launch link to sign in",
    "<p>The tool printed its link when it started. To get it again, run "
    "<code>hostlatch url</code> or <code>hostlatch open</code>, or restart the tool.</p>\n"
    '<p>Already signed in, and came here from another site? <a href="/">Continue</a></p>',
)
UNKNOWN_HOST = _refusal(
    403,
    "forbidden",
    "This host name is not trusted",
    "<p>Open the tool's launch link, or start it with <code>--trusted-host</code> "
    "(in code, <code>trusted_hosts</code>) to allow this name.</p>",
)
OTHER_SITE = _refusal(
    403, "forbidden", "Request refused", "<p>Other sites cannot use this tool.</p>"
)


@lru_cache(64)
def is_page_type(content_type: bytes) -> bool:
    return content_type.lstrip().lower().startswith((b"text/html", b"application/xhtml+xml"))


def missing_page_headers(headers: Iterable[Header]) -> list[Header]:
    """Return the protections that an app's page has not chosen for itself."""
    referrer = [(b"referrer-policy", b"same-origin")]
    framing = [(b"content-security-policy", b"frame-ancestors 'self'")]
    for name, value in headers:
        name = name.lower()
        if name == b"referrer-policy":
            referrer = []
        # frame-ancestors would override, and so weaken, an `X-Frame-Options: DENY`.
        elif name == b"x-frame-options" or (
            name == b"content-security-policy" and b"frame-ancestors" in value.lower()
        ):
            framing = []
    return referrer + framing
