"""Mutates what mutmut passes over: patterns, constants and decorated functions."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
MUTANTS = {
    "gate/authority.py": [
        ("[1-9][0-9]{0,4}", "[0-9]{0,5}"),
        ("(\\[[0-9a-f:]{2,39}\\]|[a-z0-9_-]", "(\\[[0-9a-f:]{2,39}\\]|[a-z0-9_@-]"),
        ("(?:\\.[a-z0-9_-]{1,63})*", "(?:\\.[a-z0-9_-]{0,63})*"),
        ('"[0-9]+|0x[0-9a-f]*"', '"[0-9]+"'),
        ('"[0-9]+|0x[0-9a-f]*"', '"0x[0-9a-f]*"'),
        ("253 +", "2530 +"),
        ('last in ("localhost", "[::1]")', 'last.endswith(("localhost", "[::1]"))'),
        ('last in ("localhost", "[::1]")', 'first in ("localhost", "[::1]")'),
        ('first == "127" and last.isdigit()', 'first == "127"'),
        ('first == "127" and last.isdigit()', "last.isdigit()"),
    ],
    "gate/cookie.py": [
        ("(?<![^;,\\s]dsh-auth-)", ""),
        ("(?<![^;,\\s]", "(?<![^;\\s]"),
        ("(?![^;,\\s])", ""),
        ("(?![^;,\\s])", "(?![^;\\s])"),
        ("(v1\\.", "(v.\\."),
        ("; HttpOnly", ""),
        ("SameSite=Strict", "SameSite=Lax"),
        ("ge=1 - 2**53, ", ""),
        (", le=2**53 - 1", ""),
        ("version: Literal[1]", "version: int"),
        (", omit_defaults=True", ""),
        ("user: User = OWNER", 'user: User = "unknown"'),
    ],
    "gate/policy.py": [
        ('b"same-origin", b"none")', 'b"same-origin", b"none", b"same-site")'),
        ('b"same-origin", b"none")', 'b"same-origin")'),
        ("COOKIES_KEPT = 12", "COOKIES_KEPT = 13"),
    ],
    "gate/request.py": [('WEBSOCKET = "web socket"', 'WEBSOCKET = "GET"')],
    "gate/landing.py": [("\\x00-\\x1f", ""), ("\\x7f\\\\", "\\x7f"), ('"!#$%&', "\"'!#$%&")],
    "gate/paths.py": [
        ("(?!\\.+(?:/|\\Z))", ""),
        ("(?:/|\\Z)", "/"),
        (", re.ASCII", ""),
        ("owns_token_parameter = True", "owns_token_parameter = False"),
        ("[\\w.~@+=,-]+", "[\\w.~@+=,-]*"),
        ("[\\w.~@+=,-]+", "[\\w.~@+=,%-]+"),
        ("[\\w.~@+=,-]+", "[\\w.~@+=,;-]+"),
        ("[\\w.~@+=,-]+", "[\\w.~@+=,\\\\-]+"),
    ],
    "activation/activations.py": [
        ("self._load_signer(), old.token,", "self._load_signer(), new_token(),"),
        ("Policy(self._load_signer(), old.token", "Policy(old.signer, old.token"),
        ("rules or old.rules", "old.rules"),
        ("rules or old.rules", "rules or Rules()"),
        ("yield\n            self.policy = policy", "self.policy = policy\n            yield"),
        ("        notify(self.on_reload)\n", ""),
    ],
    "activation/gate.py": [
        ("self._activations.look().token", "self._activations.policy.token"),
        ("TRUSTED_FOR_SECONDS * 1e9", "TRUSTED_FOR_SECONDS * 2e9"),
    ],
    "gate/replies.py": [("(401,", "(200,"), ("(403,", "(200,")],
    "messages/http.py": [('b"no-store"', 'b"public"')],
    "gate/token.py": [
        ("TOKEN_BYTES = 32", "TOKEN_BYTES = 31"),
        ("BYTES = 16", "BYTES = 15"),
        ("{43}", "{42,44}"),
        ("A-Za-z0-9_-", "\\w-"),
    ],
    "credentials/signing.py": [("SECRET_BYTES = 32", "SECRET_BYTES = 31")],
}


def survives(name, old, new):
    with tempfile.TemporaryDirectory() as copy:
        file = shutil.copytree(ROOT / "src" / "hostlatch", Path(copy, "hostlatch")) / name
        assert old in file.read_text(), f"{name} no longer holds {old}"
        file.write_text(file.read_text().replace(old, new, 1))
        command = [sys.executable, "-m", "pytest", "--exitfirst", "tests/gate"]
        env = os.environ | {"PYTHONPATH": copy}
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True).returncode == 0


if __name__ == "__main__":
    assert survives("gate/policy.py", "Policy", "Policy"), "the tests fail even without a mutation"
    mutants = [(name, *change) for name, changes in MUTANTS.items() for change in changes]
    survivors = [mutant for mutant in mutants if survives(*mutant)]
    print(f"{len(mutants) - len(survivors)} of {len(mutants)} killed", *survivors, sep="\n")
    sys.exit(bool(survivors))
