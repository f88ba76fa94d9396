"""The gate's HTML pages. None of them echoes any part of a request."""

import base64
import hashlib
from html import escape

from hostlatch.messages.http import Header, Reply, text_reply

NO_REFERRER: Header = (b"referrer-policy", b"no-referrer")
# It names no command, because the tool may be installed where `hostlatch` is not on the PATH.
DEFAULT_ADVICE = (
    "The tool printed its link when it started. Copy the newest one from its terminal or log, "
    "or restart the tool to get another."
)

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">{head}
<link rel="icon" href="data:,"><title>{title}</title>
<style>:root{{color-scheme:light dark;font:16px/1.5 system-ui}}[hidden]{{display:none}}
body{{max-width:34rem;margin:12vh auto;padding:0 1rem;overflow-wrap:anywhere}}h1{{font-size:1.4rem}}
form{{display:flex;gap:.5rem}}input{{flex:1;min-width:0}}input,button{{font:inherit;padding:.4rem}}
#advice{{white-space:pre-line}}#problem{{font-weight:600}}</style>
<h1>{title}</h1>
{body}
"""

_SIGN_IN = """<p id="advice">{advice}</p>
<p id="framed" hidden>This page is in a frame. Open it in a tab of its own to sign in.</p>
<form action="/"><input name="token" aria-label="Launch link or token" required autofocus
 placeholder="Paste the launch link or its token" autocomplete="off" spellcheck="false">
<button>Sign in</button></form>
<p id="problem" role="alert"></p>
<p>Already signed in, and came here from another site? <a id="continue" href="">Continue</a></p>
<ul><li>A link stops working when the tool restarts.
<li>When logins are revoked, the tool prints a new link, with a new address.
<li>If you land here again right after signing in, allow cookies for this address.</ul>
<script>{script}</script>"""

_SCRIPT = r"""
const find = (selector) => document.querySelector(selector);
if (top !== self) {
  find("form").hidden = true;
  find("#framed").hidden = false;
}

// A navigation that this page starts carries the cookie. A reload would still count as the other
// site's, and the same address with a fragment would only scroll, so step aside first.
function showWhatWasAskedFor() {
  const asked = location.href, aside = new URL(asked);
  aside.search += "&";
  history.replaceState(null, "", aside);
  location.replace(asked);
}

async function signIn(pasted) {
  const token = /(?:[?&]token=|^)([\w-]{43})(?![\w-])/.exec(pasted.trim());
  if (!token) return "That is not a whole launch link. Copy it again, to the end of its token.";
  const reply = await fetch("/?token=" + token[1], { redirect: "manual" }).catch(() => null);
  if (!reply) return "The tool does not answer. Start it again.";
  if (reply.type !== "opaqueredirect") return "That link is old, or another tool's.";
  showWhatWasAskedFor();
  return "";
}

find("#continue").onclick = (event) => {
  event.preventDefault();
  showWhatWasAskedFor();
};
find("form").onsubmit = async (event) => {
  event.preventDefault();
  find("#problem").textContent = await signIn(find("input").value);
};
"""

# No frame-ancestors: a refused frame should show why, and these pages can do nothing in one.
_POLICY = (
    b"default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; "
    b"script-src 'sha256-%s'" % base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest())
)


def _page(status: int, title: str, body: str, head: str = "") -> Reply:
    text = _PAGE.format(title=escape(title), body=body, head=head)
    policy = (b"content-security-policy", _POLICY)
    return text_reply(status, text, b"text/html").with_headers([NO_REFERRER, policy])


def sign_in_page(title: str | None, advice: str | None) -> Reply:
    body = _SIGN_IN.format(advice=escape(advice or DEFAULT_ADVICE), script=_SCRIPT)
    return _page(401, f"Sign in to {title}" if title else "Open the launch link to sign in", body)


def signed_in_page(landing: str) -> Reply:
    """After a click on another site, browsers withhold a Strict cookie on a redirect's next hop.

    A refresh is a new navigation, made by our own page.
    """
    refresh = f'<meta http-equiv="refresh" content="0;url={escape(landing)}">'
    return _page(200, "Signed in", f'<p><a href="{escape(landing)}">Continue</a></p>', refresh)


UNKNOWN_HOST_PAGE = _page(
    403,
    "This host name is not trusted",
    "<p>Open the tool's launch link, or start it with <code>--trusted-host</code> "
    "(in code, <code>trusted_hosts</code>) to allow this name.</p>",
)
OTHER_SITE_PAGE = _page(
    403,
    "Request refused",
    "<p>Other sites, and other ports of this one, cannot use this tool or show it in a frame. "
    "Open it in a tab of its own.</p>",
)
