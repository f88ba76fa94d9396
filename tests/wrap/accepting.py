"""`accepting.py CASE` checks one thing about `accept`, from inside a tool.

The tests run most cases without hostlatch too, so what they expect is the kernel's behaviour.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

libc = ctypes.CDLL(None, use_errno=True)
listener = socket.create_server(("127.0.0.1", 0), backlog=1024)


def connect(to=listener):
    return socket.create_connection(to.getsockname()[:2])


def error_of(result):
    assert result == -1
    return ctypes.get_errno()


def addresses():
    for host, family in (("::1", socket.AF_INET6), ("127.0.0.1", socket.AF_INET)):
        own = socket.create_server((host, 0), family=family)
        client = connect(own)
        assert own.accept()[1] == client.getsockname()
    both = socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True)
    client = socket.create_connection(("127.0.0.1", both.getsockname()[1]))
    assert both.accept()[1][:2] == ("::ffff:127.0.0.1", client.getsockname()[1])


def a_short_buffer():
    client = connect()
    buffer, length = ctypes.create_string_buffer(b"x" * 16), ctypes.c_int(4)
    assert libc.accept(listener.fileno(), buffer, ctypes.byref(length)) >= 0
    assert (buffer.raw[2:16], length.value) == (client.getsockname()[1].to_bytes(2) + b"x" * 12, 16)


def flags():
    for asked in (0, socket.SOCK_NONBLOCK, socket.SOCK_CLOEXEC):
        with connect():
            accepted = libc.accept4(listener.fileno(), None, None, asked)
        assert os.get_blocking(accepted) == (asked != socket.SOCK_NONBLOCK)
        assert bool(fcntl.fcntl(accepted, fcntl.F_GETFD)) == (asked == socket.SOCK_CLOEXEC)


def errors():
    idle, udp = socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
    assert error_of(libc.accept(999, None, None)) == errno.EBADF
    assert error_of(libc.accept(os.pipe()[0], None, None)) == errno.ENOTSOCK
    assert error_of(libc.accept(idle.fileno(), None, None)) == errno.EINVAL
    assert error_of(libc.accept(udp.fileno(), None, None)) == errno.EOPNOTSUPP
    assert error_of(libc.accept4(listener.fileno(), None, None, 1)) == errno.EINVAL
    with connect():
        nowhere = ctypes.c_void_p(8)
        assert error_of(libc.accept(listener.fileno(), nowhere, nowhere)) == errno.EFAULT


def not_blocking():
    listener.setblocking(False)
    assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EAGAIN


def a_time_out():
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 50_000))
    assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EAGAIN


def a_shutdown():
    threading.Timer(0.1, listener.shutdown, [socket.SHUT_RDWR]).start()
    assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EINVAL


def a_signal_and_then_the_same_port():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EINTR
    signal.setitimer(signal.ITIMER_REAL, 0)
    address = listener.getsockname()
    listener.close()
    socket.create_server(address)


def a_storm_of_signals():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    for number in range(2000):
        with connect() as client, listener.accept()[0] as accepted:
            client.send(b"%d" % number)
            assert accepted.recv(9) == b"%d" % number
    signal.setitimer(signal.ITIMER_REAL, 0)


def many_threads():
    with ThreadPoolExecutor(50) as pool:
        accepting = [pool.submit(listener.accept) for _ in range(500)]
        clients = [connect() for _ in accepting]
        assert {each.result()[1] for each in accepting} == {c.getsockname() for c in clients}


def a_full_table():
    client = connect()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EMFILE
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert listener.accept()[1] == client.getsockname()


def a_unix_socket():
    own, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    own.bind("")
    own.listen()
    client.connect(own.getsockname())
    client.send(b"hello")
    client.close()
    assert own.accept()[0].recv(9) == b"hello"


def a_daemon_of_its_own():
    client = f"import socket; socket.create_connection({listener.getsockname()}).recv(1)"
    subprocess.run(["setsid", "--fork", sys.executable, "-c", client], check=True)
    listener.accept()


AS_WITHOUT_A_GUARD = [
    addresses,
    a_short_buffer,
    flags,
    errors,
    not_blocking,
    a_time_out,
    a_shutdown,
    a_signal_and_then_the_same_port,
    a_storm_of_signals,
    many_threads,
    a_full_table,
    a_unix_socket,
    a_daemon_of_its_own,
]


def io_uring():
    for number in (425, 426, 427):
        assert error_of(libc.syscall(number, 1, ctypes.create_string_buffer(120))) == errno.ENOSYS


def a_thread_with_its_own_descriptors():
    """Under one number, the process has a Unix socket and the thread a TCP listener."""

    def accept():
        assert libc.unshare(0x400) == 0
        os.dup2(listener.fileno(), unix.fileno())
        return libc.accept(unix.fileno(), None, None)

    with socket.socket(socket.AF_UNIX) as unix, connect(), ThreadPoolExecutor() as pool:
        assert pool.submit(accept).result() == -1


def a_32_bit_call():
    page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(b"\xb8\x14\0\0\0\xcd\x80\xc3")  # getpid, the i386 way.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()


def hidden():
    libc.prctl(4, *map(ctypes.c_long, (0, 0, 0, 0)))  # No longer dumpable, as ssh-agent is.
    with connect():
        assert error_of(libc.accept(listener.fileno(), None, None)) == errno.EPERM


def a_sender_that_has_gone():
    with connect() as client:
        client.send(b"news")
    with connect() as second:
        assert listener.accept()[1] == second.getsockname()


def outliving_the_keeper():
    if os.fork():
        time.sleep(600)
    os.setsid()
    print("port", listener.getsockname()[1], flush=True)
    print("accept gave", errno.errorcode[error_of(libc.accept(listener.fileno(), None, None))])
    print("and then", errno.errorcode[error_of(libc.accept(listener.fileno(), None, None))])


if __name__ == "__main__":
    for case in sys.argv[1:]:
        globals()[case]()
        print(case, "holds", flush=True)
else:
    listener.close()
