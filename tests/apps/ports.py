"""A tool that opens a port for each argument: `KIND:ADDRESS:PORT`. It logs each connection.

Further such lines on its standard input open more, and `close:ADDRESS:PORT` closes one.
"""

import itertools
import os
import socket
import sys
import threading
import time
from contextlib import suppress

GREETINGS = {
    "page": b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\nPORT",
    "json": b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\nPORT",
    "grpc": b"\0\0\0\4\0\0\0\0\0PORT",
    "rude": b"",
    "eager": b"",
}


def serve(listener, kind, port):
    with listener, suppress(OSError):
        while True:
            with listener.accept()[0] as client, suppress(OSError):
                client.sendall(b"hello" * (kind == "eager"))
                request = client.recv(65536)
                sys.stdout.write(f"{kind} {port} got {request[:3]}\n")
                sys.stdout.flush()
                client.sendall(GREETINGS[kind].replace(b"PORT", port.encode()))


listeners = {}
for argument in itertools.chain(sys.argv[1:], map(str.strip, sys.stdin)):
    kind, _, place = argument.partition(":")
    address, _, port = place.rpartition(":")
    if kind == "close":
        listeners.pop(place).shutdown(socket.SHUT_RDWR)
    else:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        shared = "REUSE_PORT" in os.environ
        listeners[place] = socket.create_server(
            (address, int(port)), family=family, reuse_port=shared
        )
        threading.Thread(target=serve, args=(listeners[place], kind, port), daemon=True).start()
    sys.stdout.write(f"did {argument}\n")
    sys.stdout.flush()
    time.sleep(0.25 if kind == "json" else 0)
threading.Event().wait()
