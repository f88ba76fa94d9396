"""Seeded property tests: valid inputs, damaged at random. `make fuzz` runs them at length."""

import asyncio
import json
import os
import random
import re
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

import yaml

from hostlatch import Host, HostlatchError
from hostlatch.credentials.file import FileCredentials
from hostlatch.credentials.signing import load_secret
from hostlatch.gate.landing import checked_landing_path
from hostlatch.messages.asgi import USER_KEY
from hostlatch.storage.yaml_edit import rewrite
from hostlatch.storage.yaml_tree import parse
from tests.credentials.test_file import AWKWARD, SAVED_AS
from tests.support.cookies import cookie_for
from tests.support.gates import OWN, KnownGate, cookie
from tests.support.processes import envelope

INPUTS = int(os.environ.get("FUZZ_INPUTS", 1500))
PIECES = [
    *(bytes([byte]) for byte in b".:;,=&%@/\\[]{}\"'#*!-_?| \t\r\n\0\xff019aA"),
    *(b"localhost", b"127.", b"0x", b"::1", b":80", b"%00", b"token=", b"null", b"true", b"1e999"),
    *(
        b"\\ud800",
        b"\xc3\xa9",
        b"\xe2\x80\xa8",
        b"\xef\xbb\xbf",
        b"9" * 5000,
        b"[" * 70,
        b"- ",
        b": ",
    ),
]


def damaged(*samples):
    chance = random.Random(len(samples))
    samples = [sample.encode() for sample in samples]
    for _ in range(INPUTS):
        data = chance.choice(samples)
        for _ in range(chance.randint(0, 4)):
            at, other = chance.randint(0, len(data)), chance.choice(samples)
            start = chance.randint(0, len(other))
            options = [b"", chance.choice(PIECES), chance.randbytes(1), other[start : start + 30]]
            data = data[:at] + chance.choice(options) + data[at + chance.choice([0, 0, 1, 1, 8]) :]
        yield data


def is_local(hostname):
    try:
        return ip_address(hostname.strip("[]")).is_loopback
    except ValueError:
        return re.fullmatch(r"([a-z0-9_-]+\.)*localhost", hostname) is not None


def test_host():
    gate, seen = KnownGate(), set()
    for data in damaged(OWN, "localhost", "a.localhost:80", "[::1]:1", "evil.test"):
        host = data.decode("latin-1")
        seen.add(status := gate.status(host=host))
        assert status == 403 or is_local(re.sub(r":\d+\Z", "", host.lower())), data
    assert seen == {401, 403}


def test_origin():
    gate, signed_in = KnownGate(), cookie()
    for data in damaged(f"http://{OWN}", "http://localhost:3080", "null"):
        expected = "in" if data.lower() == f"http://{OWN}".encode() else 403
        assert gate.status(cookie=signed_in, origin=data.decode("latin-1")) == expected, data


def test_cookie():
    gate, valid, seen = KnownGate(), cookie(), set()
    for data in damaged(valid, f"a=b; {valid}; c", cookie_for(b"x", OWN), cookie("localhost")):
        seen.add(status := gate.status(cookie=data.decode("latin-1")))
        assert status == 401 or valid.encode() in data, data
        assert gate.status(cookie=f"{data.decode('latin-1')}; {valid}") == "in", data
    assert seen == {401, "in"}


def test_query():
    gate, seen = KnownGate(token="j6_-WBgsb_aUgdcTbZK0d5VLYN5nC_ZCvaOHh-OzF7A"), set()
    for data in damaged(f"token={gate.token}", f"a=1&token={gate.token}&b"):
        pairs = [[*map(unquote_to_bytes, each.partition(b"=")[::2])] for each in data.split(b"&")]
        offered = [value for name, value in pairs if name == b"token"]
        seen.add(status := gate.status(f"/?{data.decode('latin-1')}"))
        assert status == (303 if offered == [gate.token.encode()] else 401), data
    assert seen == {303, 401}


def test_landing_path():
    seen = set()
    for data in damaged("/report/42?tab=x#top", "//evil.test/", "/\\evil.test", "http://evil.test"):
        try:
            path = checked_landing_path(data.decode(errors="surrogateescape"))
        except HostlatchError:
            seen.add("refused")
        else:
            seen.add("kept")
            # Printable ASCII after exactly one slash is all that browsers read alike.
            assert re.fullmatch(r"/(?!/)[!#-&(-;=?-\[\]_a-z~]*", path), data
    assert seen == {"refused", "kept"}


def converse(home, scope, conversations, check):
    host = Host("t")
    host.remote("t/add")(add)
    host.stream("t/count")(count)
    root = host.load(home=home)
    fields = [(b"host", OWN.encode()), (b"content-type", b"application/json")]
    fields.append((b"cookie", cookie_for(load_secret(root.gate.credentials), OWN).encode()))

    async def one(incoming):
        pending, sent = iter(incoming), []

        async def receive():
            await asyncio.sleep(0)
            return next(pending, {"type": "websocket.disconnect"})

        async def send(message):
            sent.append(message)

        await root.app(
            {"query_string": b"", "headers": fields, USER_KEY: "owner", **scope}, receive, send
        )
        return sent

    async def every():
        return {check(incoming, await one(incoming)) for incoming in conversations}

    return asyncio.run(every())


async def add(numbers: list[int], label: str | None = None) -> list[object]:
    return [len(numbers), label]


async def count(to: int = 1):
    yield to > 0


def test_envelope(home, caplog):
    def check(incoming, sent):
        start, body = sent
        if start["status"] == 400:
            return 400
        assert start["status"] == 200, incoming
        return json.loads(body["body"])["result"]["ok"]

    valid = json.dumps(envelope("t/add", {"args": {"numbers": [1, 2], "label": "é"}}))
    requests = ([{"type": "http.request", "body": data}] for data in damaged(valid))
    scope = {"type": "http", "method": "POST", "path": "/api/t/add"}
    assert converse(home, scope, requests, check) == {400, True, False}
    assert caplog.records == []


def test_mux_frame(home, caplog):
    def check(incoming, sent):
        return sent[-1].get("code") or json.loads(sent[-1].get("text", "{}")).get("type")

    opening = '{"type":"open","streamId":"a","endpoint":"t/count","payload":{"args":{"to":1}}}'
    sockets = (
        [{}, {"type": "websocket.receive", "text": data.decode(errors="replace")}]
        for data in damaged(opening, '{"type":"cancel","streamId":"a"}')
    )
    scope = {"type": "websocket", "path": "/api/remote.mux"}
    assert converse(home, scope, sockets, check) == {None, 1008, "end", "error"}
    assert caplog.records == []


def test_credentials_file(home, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    home.mkdir()
    file, seen = home / ".credentials.yaml", set()
    file.touch(0o600)
    for data in damaged(*SAVED_AS.values()):
        file.write_bytes(data)
        credentials = FileCredentials(home)
        try:
            refs, record = credentials.refs(), credentials.record("other/thing")
            credentials.set_ref("ADDED", "no")
        except HostlatchError as error:
            seen.add("refused")
            assert (file.read_bytes(), "NR2yoBnR" in str(error)) == (data, False)  # noqa: PT017
        else:
            seen.add("written")
            again = FileCredentials(home)
            assert (again.refs(), again.record("other/thing")) == (refs | {"ADDED": "no"}, record)
    assert seen == {"refused", "written"}


def test_any_edit_keeps_the_data_and_the_comments():
    chance = random.Random(0)

    def value(depth):
        kind = chance.randrange(4 if depth else 2)
        if kind == 3:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return mapping(depth - 1) if kind == 2 else chance.choice([*AWKWARD, "word", 7, None])

    def mapping(depth):
        return {key: value(depth) for key in chance.sample("abcde", chance.randint(1, 3))}

    for _ in range(INPUTS):
        style = {"default_style": '"', "default_flow_style": chance.choice([False, None, True])}
        lines = yaml.safe_dump(
            mapping(2), indent=chance.choice([2, 4]), width=999, **style
        ).splitlines()
        text = "".join(f"{line} # c{number}\n" for number, line in enumerate(lines))
        wanted = mapping(2)
        edited = rewrite(text, parse(text), wanted)
        assert parse(edited).value == wanted, (text, edited)
        assert sorted(re.findall(r"# c\d+", edited)) == sorted(re.findall(r"# c\d+", text))
