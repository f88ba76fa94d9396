"""A gate with a known secret and a clock that tests move."""

from urllib.parse import unquote

from hostlatch import Gate
from hostlatch.credentials import MemoryCredentials
from hostlatch.gate.grant import Grant
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.request import Request, headers_by_name
from hostlatch.messages.http import OWNER
from tests.support.cookies import cookie_for, unb64

RECORD = "client-connection/browser-session"
SECRET_TEXT = "NR2yoBnRtoIoHHrocEsTVj3mYQ_abY4BYH43lrahe4w"
SECRET = unb64(SECRET_TEXT)
OWN = "127.0.0.1:3080"
NOW = 1798908831929
DAY = 86_400_000


def signing_record():
    return {"kind": "grant", "payload": {"version": 1, "secret": SECRET_TEXT}}


def cookie(site=OWN, **changes):
    return cookie_for(SECRET, site, **{"issuedAt": NOW, "expiresAt": NOW + DAY} | changes)


class KnownGate(Gate):
    def __init__(self, **options):
        self.now = NOW
        credentials = MemoryCredentials()
        credentials.update_record(RECORD, lambda _: signing_record())
        super().__init__("t", credentials=credentials, clock=lambda: self.now * 10**6, **options)

    @property
    def policy(self):
        return self._activations.policy

    def watch(self):
        """No thread: tests call `make_round` when they want one to pass."""

    def make_round(self):
        self._make_round()

    def ask(self, *arguments, **options):
        return ask(self, *arguments, **options)

    def status(self, *arguments, **options):
        return status(self, *arguments, **options)


def ask(gate, target="/", method="GET", paths=None, host=OWN, user=OWNER, **headers):
    fields = [
        (name.replace("_", "-").encode(), value.encode("latin-1"))
        for name, value in {"host": host, **headers}.items()
        if value is not None
    ]
    path, _, query = target.partition("?")
    raw_path, query = path.encode(), query.encode("latin-1")
    request = Request(method, unquote(path), raw_path, query, headers_by_name(fields), user)
    return gate.check(request, paths or PublicPaths(()))


def status(gate, *arguments, **options):
    verdict = ask(gate, *arguments, **options)
    return "in" if isinstance(verdict, Grant) else verdict.status


def sign_in(gate, **options):
    """Return the cookie that the exchange sets."""
    reply = ask(gate, f"/?token={gate.token}", **options)
    return dict(reply.headers)[b"set-cookie"].decode().partition(";")[0]


class HostPaths:
    owns_token_parameter = False

    def is_api(self, path):
        return path.startswith("/api")

    def is_public(self, path):
        return False
