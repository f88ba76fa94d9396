"""A tool that opens a port for each argument: `KIND:ADDRESS:PORT`."""

import socket
import sys
import threading
import time

GREETINGS = {
    "page": b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n%d",
    "json": b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n%d",
    "grpc": b"\0\0\0\4\0\0\0\0\0%d",
}


def serve(listener, greeting):
    while True:
        with listener.accept()[0] as client:
            client.recv(65536)
            client.sendall(greeting)


for argument in sys.argv[1:]:
    kind, _, place = argument.partition(":")
    address, _, port = place.rpartition(":")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, int(port)), family=family)
    threading.Thread(target=serve, args=(listener, GREETINGS[kind] % int(port))).start()
    time.sleep(0.25 if kind == "json" else 0)
