"""What Linux's /proc tells about a process tree. Elsewhere, the answers are empty."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

_LISTEN = "0A"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def descendants(ancestor: int) -> set[int]:
    children: dict[int, list[int]] = {}
    for stat in glob("/proc/[0-9]*/stat"):
        with suppress(OSError, IndexError):  # It has ended since the listing.
            # The name, in brackets, may itself hold anything.
            parent = int(Path(stat).read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.split("/")[2]))
    found = children.pop(ancestor, [])
    for pid in found:
        found += children.pop(pid, [])
    return set(found)


def listeners(member: int, owners: set[int]) -> set[tuple[str, int]]:
    """Return where `owners` accept TCP connections, in the network namespace of `member`."""
    owned = set()
    for pid in owners:
        for descriptor in glob(f"/proc/{pid}/fd/*"):
            with suppress(OSError):
                owned.add(os.readlink(descriptor))
    return {address for address, inode in _listening(member) if f"socket:[{inode}]" in owned}


def _listening(member: int) -> Iterator[tuple[tuple[str, int], str]]:
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(OSError):
            for row in map(str.split, Path(f"/proc/{member}/net/{table}").read_text().splitlines()):
                if row[3] == _LISTEN:
                    digits, port = row[1].split(":")
                    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
                    address = socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))
                    address = _LOOPBACK_FOR.get(address, address).removeprefix("::ffff:")
                    yield (address, int(port, 16)), row[9]
