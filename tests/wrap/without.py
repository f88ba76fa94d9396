"""`without.py FEATURE,... COMMAND...` runs COMMAND as on a system that lacks those features.

A seccomp filter takes them from that process and its descendants, and from nobody else.
"""

import ctypes
import errno
import os
import struct
import sys

SECCOMP, UNSHARE, CLONE = {"x86_64": (317, 272, 56), "aarch64": (277, 97, 220)}[os.uname().machine]
PIDFD_GETFD, CLONE3, NEW_USER, NEW_LISTENER = 438, 435, 0x10000000, 8
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN, ALLOW, ERROR = 0x20, 0x15, 0x45, 0x06, 0x7FFF0000, 0x50000


def refuse(call, error, flag=None):
    flagged = [(LOAD, 0, 0, 16), (IF_ANY_BIT, 0, 1, flag)] if flag else []
    test = (IF_EQUAL, 0, len(flagged) + 1, call)
    return [(LOAD, 0, 0, 0), test, *flagged, (RETURN, 0, 0, ERROR | error)]


RULES = {
    "ptrace": refuse(PIDFD_GETFD, errno.EPERM),
    "seccomp": refuse(SECCOMP, errno.ENOSYS),
    "a free filter": [],  # As in WSL, where one is listening already.
    "user namespaces": [
        *refuse(UNSHARE, errno.EPERM, NEW_USER),
        *refuse(CLONE, errno.EPERM, NEW_USER),
        *refuse(CLONE3, errno.ENOSYS),  # A filter cannot read its flags.
    ],
}

features = sys.argv[1].split(",")
steps = [*(step for feature in features for step in RULES[feature]), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, *map(ctypes.c_long, (1, 0, 0, 0))) == 0  # No new privileges.
flags = NEW_LISTENER if "a free filter" in features else 0
listener = libc.syscall(SECCOMP, 1, flags, struct.pack("HP", len(steps), ctypes.addressof(code)))
assert listener >= 0
if flags:
    os.set_inheritable(listener, True)
os.execvp(sys.argv[2], sys.argv[2:])
