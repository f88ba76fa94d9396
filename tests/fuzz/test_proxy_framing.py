"""Seeded property tests of how the proxy reads a tool. `make fuzz` runs them at length."""

import os
import random
from itertools import pairwise

import httptools
import pytest
from websockets.frames import Close, Frame, Opcode
from websockets.protocol import Protocol, Side

from hostlatch.server.heads import format_head
from hostlatch.wrap.proxy import frames
from hostlatch.wrap.proxy.replies import BadReplyError, ReplyParser

INPUTS = int(os.environ.get("FUZZ_INPUTS", 1500))
PIECES = [
    *(bytes([byte]) for byte in b"\r\n\0 \t:;,-+019af\xff"),
    *(b"\r\n", b"\r\n\r\n", b"0\r\n\r\n", b"f" * 20, b"HTTP/1.1 100 Continue\r\n\r\n"),
    *(b"Content-Length: 3\r\n", b"Transfer-Encoding: chunked\r\n", b"Connection: close\r\n"),
]


def split(chance, data):
    cuts = {0, len(data), *(chance.randint(0, len(data)) for _ in range(chance.randint(0, 12)))}
    return [data[start:end] for start, end in pairwise(sorted(cuts))]


def valid_reply(chance):
    """Return its bytes, its own headers, its body, and how it says where it ends."""
    body = chance.randbytes(chance.choice([0, 1, 5, 300])) + chance.choice([b"", *PIECES])
    headers = [
        (b"x-%d" % number, chance.choice([b"", b"a: b", b"caf\xe9", b"chunked"]))
        for number in range(chance.choice([0, 2, 9]))
    ]
    lines = [b"%s: %s" % (name.upper(), value) for name, value in headers]
    framing = chance.choice(["length", "chunks", "close"])
    content = body
    if framing == "length":
        lines.append(b"Content-Length: %d" % len(body))
    elif framing == "chunks":
        lines.append(b"Transfer-Encoding: chunked")
        extension, trailer = chance.choice([b"", b";a=b"]), chance.choice([b"", b"Late: 1\r\n"])
        chunks = [b"%X%s\r\n%s\r\n" % (len(each), extension, each) for each in split(chance, body)]
        content = b"".join(chunks) + b"0\r\n" + trailer + b"\r\n"
    interim = chance.choice([b"", b"", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"])
    return (
        interim + b"\r\n".join([b"HTTP/1.1 200 OK", *lines, b"", content]),
        headers,
        body,
        framing,
    )


def read(pieces):
    """Read as the proxy does. A connection on which more has come is never used again."""
    parser, body, pieces = ReplyParser("GET"), b"", [*pieces, b""]
    while not parser.is_complete:
        body += parser.feed(pieces.pop(0))
    length = [] if parser.length is None else [(b"content-length", b"%d" % parser.length)]
    headers = [*parser.head.headers, *length]
    return parser.head.status, headers, body, parser.is_reusable and not any(pieces)


def read_or_refuse(pieces):
    try:
        return read(pieces)
    except BadReplyError:
        return None


def body_by_llhttp(data):
    """Return the body if a strict parser finds exactly one final reply in `data`."""
    bodies, pieces = [], []

    class Callbacks:
        on_body = pieces.append

        def on_message_complete(self):
            if parser.get_status_code() >= 200:
                bodies.append(b"".join(pieces))

    parser = httptools.HttpResponseParser(Callbacks())
    try:
        parser.feed_data(data)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    return bodies[0] if len(bodies) == 1 else None


def test_a_valid_reply_is_read_exactly_and_a_part_of_one_never_passes():
    chance = random.Random(1)
    for _ in range(INPUTS):
        data, headers, body, framing = valid_reply(chance)
        if framing == "length":
            headers.append((b"content-length", b"%d" % len(body)))
        assert read(split(chance, data)) == (200, headers, body, framing != "close")
        if framing != "close":
            stray = chance.choice([b"H", b"junk", valid_reply(chance)[0]])
            assert read(split(chance, data + stray)) == (200, headers, body, False)
            with pytest.raises(BadReplyError):
                read(split(chance, data[: chance.randrange(len(data))]))


def test_a_damaged_reply_is_refused_or_read_one_way_however_it_arrives():
    chance = random.Random(2)
    compared = 0
    for _ in range(INPUTS):
        data = valid_reply(chance)[0]
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(data))
            data = data[:at] + chance.choice([b"", *PIECES]) + data[at + chance.choice([0, 1, 4]) :]
        whole, in_pieces = read_or_refuse([data]), read_or_refuse(split(chance, data))
        assert (whole and whole[:3]) == (in_pieces and in_pieces[:3]), data
        if whole is not None:
            status, headers, body, is_reusable = whole
            assert format_head(status, headers).count(b"\n") == len(headers) + 2
            if status not in (101, 204, 304):
                assert int(dict(headers).get(b"content-length", len(body))) == len(body), data
            if is_reusable and (strict := body_by_llhttp(data)) is not None:
                compared += 1
                assert body == strict, data
    assert compared > INPUTS // 100


def test_frames_keep_their_messages_and_a_close_may_follow_at_any_time(monkeypatch):
    monkeypatch.setattr(frames, "MAX_HELD_BYTES", 125)
    chance = random.Random(3)
    for _ in range(INPUTS):
        sent = []
        for _ in range(chance.randint(1, 3)):
            count = chance.choice([1, 1, 3])
            for number in range(count):
                size = chance.choice([0, 1, 125, 126, 127, 1000] * 9 + [65_535, 65_536])
                opcode = Opcode.CONT if number else chance.choice([Opcode.TEXT, Opcode.BINARY])
                sent.append(Frame(opcode, chance.randbytes(size), fin=number == count - 1))
                if chance.random() < 0.2:
                    sent.append(Frame(Opcode.PING, chance.randbytes(chance.choice([0, 125]))))
        pieces = split(chance, b"".join(frame.serialize(mask=False) for frame in sent))
        framer = frames.Framer()
        passed = [framer.feed(piece) for piece in pieces]
        assert messages_of(client_after(b"".join(passed)).events_received()) == messages_of(sent)
        cut = b"".join(passed[: chance.randint(0, len(passed))]) + frames.close_frame(1008, "over")
        assert client_after(cut).close_rcvd == Close(1008, "over")


def client_after(data):
    client = Protocol(Side.CLIENT, max_size=None)
    client.receive_data(data)
    return client


def messages_of(sequence):
    messages, pings = [], []
    for frame in sequence:
        if frame.opcode is Opcode.PING:
            pings.append(frame.data)
        elif frame.opcode is Opcode.CONT:
            opcode, data, _ = messages.pop()
            messages.append((opcode, data + frame.data, frame.fin))
        else:
            messages.append((frame.opcode, frame.data, frame.fin))
    return messages, pings
