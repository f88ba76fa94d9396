"""`little_internet.py online|offline COMMAND...`, in new network and mount namespaces.

This namespace plays the user's machine, with a resolver and a service on loopback. A second one,
behind a veth pair, plays the outside. Neither has any link to a real network.
"""

import socket
import subprocess
import sys
import tempfile
import threading
import time

MACHINE, OUTSIDE, RESOLVER = "198.51.100.2", "198.51.100.1", "127.0.0.53"
GREETER = """
import socket, sys
listener = socket.create_server((sys.argv[1], 8080))
print(flush=True)
while True:
    with listener.accept()[0] as client:
        client.sendall(sys.argv[2].encode())
"""
# What the tool finds, and whether anyone finds the tool.
PROBE = """
import socket, sys, threading
own = socket.create_server(("0.0.0.0", 7001))
def greet():
    while True:
        with own.accept()[0] as client:
            client.sendall(b"own")
threading.Thread(target=greet, daemon=True).start()
try:
    print("itself", socket.create_connection(("198.51.100.2", 7001), 5).recv(99).decode())
except OSError:
    print("itself unreachable")
for host in ("198.51.100.1", "outside.test", "127.0.0.1"):
    try:
        print(host, socket.create_connection((host, 8080), 5).recv(99).decode(), flush=True)
    except OSError:
        print(host, "unreachable", flush=True)
print("waiting", flush=True)
sys.stdin.read()
"""
KNOCK = """
import contextlib, socket, sys
with contextlib.suppress(ConnectionError):
    sys.exit(len(socket.create_connection((sys.argv[1], 7001), 15).recv(99)))
"""


def sh(line):
    subprocess.run(line, shell=True, check=True)


def greeter(prefix, address, greeting):
    command = [*prefix, sys.executable, "-c", GREETER, address, greeting]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def resolve_every_name(server):
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(b"\0", 12) + 5]
        wants_ipv4 = question[-3] == 1
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(OUTSIDE)
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + b"\0\0\0\0"
        server.sendto(header + question + answer * wants_ipv4, client)


def main(state, command, helpers):
    sh("ip link set lo up")
    helpers.append(greeter([], "127.0.0.1", "local"))
    helpers.append(outside := greeter(["unshare", "--net"], "0.0.0.0", "outside"))
    there = f"nsenter --target {outside.pid} --net"
    if state == "online":
        sh(f"ip link add here type veth peer name there netns {outside.pid}")
        sh(f"{there} sh -c 'ip address add {OUTSIDE}/24 dev there; ip link set there up'")
        sh(f"ip address add {MACHINE}/24 dev here; ip link set here up")
        sh(f"ip route add default via {OUTSIDE}")
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind((RESOLVER, 53))
    threading.Thread(target=resolve_every_name, args=[resolver], daemon=True).start()
    with tempfile.NamedTemporaryFile("w") as conf:
        sh(f"echo nameserver {RESOLVER} > {conf.name}; chmod 644 {conf.name}")
        sh(f"mount --bind {conf.name} /etc/resolv.conf")
        tool = subprocess.Popen(
            [*command, sys.executable, "-c", PROBE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        while (line := tool.stdout.readline().decode()) not in ("waiting\n", ""):
            print(line, end="")
        time.sleep(1.5)  # By default, pasta would by now have published the tool's port.
        if state == "online":
            for prefix, address in (("", "127.0.0.1"), ("", MACHINE), (there, MACHINE)):
                sh(f"{prefix} {sys.executable} -c '{KNOCK}' {address}")
        tool.stdin.close()
        return tool.wait()


if __name__ == "__main__":
    started = []
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:], started))
    finally:
        for helper in started:
            helper.kill()
