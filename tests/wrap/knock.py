"""`knock.py PORT [ADDRESS]` prints the last line of what a port answers, if it answers."""

import socket
import sys
from contextlib import suppress

address = (sys.argv[2] if sys.argv[2:] else "127.0.0.1", int(sys.argv[1]))
with suppress(ConnectionError), socket.create_connection(address, 15) as connection:
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    print(connection.recv(1000).decode("latin-1").rpartition("\n")[2], end="", flush=True)
