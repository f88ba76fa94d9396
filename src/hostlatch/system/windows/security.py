"""Who we are, who may use an object, and the descriptor that admits us alone."""

import _winapi
import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref
from ctypes.wintypes import BOOL, BYTE, DWORD, HANDLE, LPVOID, LPWSTR, WORD
from dataclasses import dataclass
from functools import cache

from hostlatch.system.windows import api

assert sys.platform == "win32"

EVERYONE = "S-1-1-0"
# SYSTEM and Administrators can take any file, as root can. The others stand for the owner.
_NO_OTHER_USER = {"S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"}

_TOKEN_QUERY, _TOKEN_USER = 8, 1
_MAX_TOKEN_USER_BYTES = 256
_FILE_OBJECT = 1
_OWNER_PART, _ACCESS_PART, _INHERIT_NOTHING = 0x1, 0x4, 0x80000000
_ALLOWING_ENTRIES = (0, 9)  # Outright, and on a condition.


class _Attributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", LPVOID), ("inherit_handle", BOOL))


class _AccessList(ctypes.Structure):
    _fields_ = (("revision", WORD), ("size", WORD), ("count", WORD))


class _Entry(ctypes.Structure):
    _fields_ = (("kind", BYTE), ("flags", BYTE), ("size", WORD), ("mask", DWORD), ("sid", DWORD))


@dataclass(frozen=True)
class Access:
    """Users and groups are given as SIDs."""

    owner: str
    allowed: frozenset[str]


def others_among(*users: str) -> list[str]:
    return sorted({*users} - {current_user(), *_NO_OTHER_USER})


@contextmanager
def closing(handle: int) -> Iterator[int]:
    try:
        yield handle
    finally:
        _winapi.CloseHandle(handle)


@cache
def current_user() -> str:
    token, user = HANDLE(), ctypes.create_string_buffer(_MAX_TOKEN_USER_BYTES)
    api.OpenProcessToken(_winapi.GetCurrentProcess(), _TOKEN_QUERY, byref(token))
    with closing(token.value or 0):
        api.GetTokenInformation(token, _TOKEN_USER, user, len(user), byref(DWORD()))
    return _sid_text(LPVOID.from_buffer(user))


def owner_only() -> int:
    """Return the address of the SECURITY_ATTRIBUTES to create a private object with."""
    return ctypes.addressof(_OWNER_ONLY)


def restrict(handle: int) -> None:
    api.SetKernelObjectSecurity(handle, _ACCESS_PART | _INHERIT_NOTHING, _OWNER_ONLY.descriptor)


def access_to(handle: int) -> Access:
    owner, entries, descriptor = LPVOID(), LPVOID(), LPVOID()
    parts = (byref(owner), None, byref(entries), None, byref(descriptor))
    api.GetSecurityInfo(handle, _FILE_OBJECT, _OWNER_PART | _ACCESS_PART, *parts)
    try:
        # FAT keeps neither an owner nor a list, and whatever has no list is open to all.
        allowed = _allowed_by(entries.value) if entries.value else [EVERYONE]
        return Access(_sid_text(owner) if owner else EVERYONE, frozenset(allowed))
    finally:
        api.LocalFree(descriptor)


def _allowed_by(access_list: int) -> Iterator[str]:
    for index in range(_AccessList.from_address(access_list).count):
        entry = ctypes.POINTER(_Entry)()
        api.GetAce(access_list, index, byref(entry))
        if entry.contents.kind in _ALLOWING_ENTRIES:
            yield _sid_text(byref(entry.contents, _Entry.sid.offset))


def _sid_text(sid: object) -> str:
    text = LPWSTR()
    api.ConvertSidToStringSid(sid, byref(text))
    try:
        return text.value or ""
    finally:
        api.LocalFree(text)


def _owner_only_attributes() -> _Attributes:
    # We own it and have full access, it inherits nothing, and what is created in it inherits this.
    text = f"O:{current_user()}D:P(A;OICI;FA;;;{current_user()})"
    descriptor = LPVOID()
    api.ConvertStringToSecurityDescriptor(text, 1, byref(descriptor), None)
    return _Attributes(ctypes.sizeof(_Attributes), descriptor, False)


_OWNER_ONLY = _owner_only_attributes()
