"""What only Unix sockets and descriptors can show."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from hostlatch.system import channel, network

STARVED = """
import os, resource, sys, threading
from hostlatch.system import channel

def accept(listener, seconds, accept=channel.Listener.accept):
    try:
        return accept(listener, seconds)
    except OSError:
        failed.set()
        raise

failed, channel.Listener.accept = threading.Event(), accept
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
with channel.listening(bytes.upper):
    hoard = []
    try:
        while True:
            hoard.append(os.dup(1))
    except OSError:
        print("full", flush=True)
    failed.wait()
    os.close(hoard.pop())
    threading.Event().wait()
"""
FORKING = """
import os, sys
from hostlatch.system import channel
with channel.listening(bytes.upper):
    if os.fork() == 0:
        sys.exit()
    os.wait()
    print(channel.endpoints()[0].ask(b"alive", 10).decode())
"""


def test_the_channel_outlives_a_shortage_of_descriptors(spawn):
    spawn(sys.executable, "-c", STARVED, wait=False).wait_for("full")
    (endpoint,) = channel.endpoints()
    assert [endpoint.ask(b"hello", 20) for _ in range(2)] == [b"HELLO"] * 2


def test_the_kernel_lists_the_socket_under_its_path_so_that_tmpfiles_spares_it():
    with channel.listening(bytes.upper):
        (endpoint,) = channel.endpoints()
        assert endpoint.address in Path("/proc/net/unix").read_text().split()


def test_a_forked_worker_that_exits_leaves_the_channel_alone():
    assert subprocess.check_output([sys.executable, "-c", FORKING], text=True) == "ALIVE\n"


def test_looking_for_our_own_listeners_leaves_them_blocking(cleanup):
    ours = cleanup.enter_context(network.listening_socket("127.0.0.1", 0))
    cleanup.callback(socket.setdefaulttimeout, None)
    socket.setdefaulttimeout(5)
    assert network.addresses_bound_here(ours.getsockname()[1]) == {"127.0.0.1"}
    assert os.get_blocking(ours.fileno())
