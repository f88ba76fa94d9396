"""Many clients at once, with seeded requests. `make fuzz` runs it at length."""

import os
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.support.embedded import read_reply

CLIENTS = 12
REQUESTS = int(os.environ.get("FUZZ_INPUTS", 1500)) // 5 // CLIENTS
# Around each size at which the proxy does something else: one write, one read, holding back.
SIZES = [0, 1, 100, 100, 100, 70_000, 140_000, 300_000, 600_000, 3_000_000]


def content(seed, size):
    return (random.Random(seed).randbytes(997) * (size // 997 + 1))[:size]


def chunked(chance, body):
    step = chance.choice([1, 2, 9]) * len(body) // 9 + 1
    pieces = [body[start : start + step] for start in range(0, len(body), step)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def send_in_pieces(chance, connection, data):
    cut = chance.choice([len(data), chance.randrange(min(len(data), 80)), len(data) // 2])
    connection.sendall(data[:cut])
    connection.sendall(data[cut:])


def read_upload(connection, head):
    with connection.makefile("rb") as stream:
        if length := re.search(rb"content-length: (\d+)", head):
            return stream.read(int(length[1]))
        pieces = []
        while b"chunked" in head and pieces[-1:] != [b""]:
            pieces.append(stream.read(int(stream.readline(), 16) + 2)[:-2])
        return b"".join(pieces)


def answer(connection, head):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    seed, up, down = map(int, head.split()[1].split(b"/")[1:])
    chance, body = random.Random(seed), content(-seed, down)
    status = 200 if read_upload(connection, head) == content(seed, up) else 422
    framing = chance.choice(["length"] * 5 + ["chunks"] * 3 + ["close"])
    rest = {
        "length": b"Content-Length: %d\r\n\r\n%s" % (down, body),
        "chunks": b"Transfer-Encoding: chunked\r\n\r\n" + chunked(chance, body),
        "close": b"\r\n" + body,
    }[framing]
    send_in_pieces(chance, connection, b"HTTP/1.1 %d X\r\n%s" % (status, rest))
    return framing == "close"


def test_each_client_gets_its_own_replies_whole(proxy_to, caplog):
    proxy = proxy_to(answer)

    def visit(number):
        chance = random.Random(number)
        client = proxy.connect()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        # Small buffers make both sides wait for each other.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
        for _ in range(REQUESTS):
            seed, down = chance.randrange(1, 10**9), chance.choice(SIZES)
            up = chance.choice([0, chance.choice(SIZES)])
            upload = content(seed, up)
            framing, sent = chance.choice(
                [
                    ([f"Content-Length: {up}"] if up else [], upload),
                    (["Transfer-Encoding: chunked"], chunked(chance, upload)),
                ]
            )
            send_in_pieces(chance, client, proxy.head(f"PUT /{seed}/{up}/{down}", *framing) + sent)
            reply = read_reply(client)
            assert (reply.status, reply.body == content(-seed, down)) == (200, True), seed

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(visit, range(CLIENTS)))
    assert (len(proxy.tool.heads), caplog.text) == (CLIENTS * REQUESTS, "")
