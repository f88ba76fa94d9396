"""A gate with a known secret and a clock that tests move."""

from hostlatch import Gate
from hostlatch.credentials import MemoryCredentials
from hostlatch.gate.paths import PublicPaths
from hostlatch.gate.policy import Grant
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

    def ask(self, target="/", method="GET", paths=None, host=OWN, **headers):
        fields = [
            (name.replace("_", "-").encode(), value.encode("latin-1"))
            for name, value in {"host": host, **headers}.items()
            if value is not None
        ]
        path, _, query = target.partition("?")
        raw_path, query = path.encode(), query.encode("latin-1")
        return self.policy.check(method, path, raw_path, query, fields, paths or PublicPaths(()))

    def status(self, *arguments, **headers):
        verdict = self.ask(*arguments, **headers)
        return "in" if isinstance(verdict, Grant) else verdict.status
