"""The few Windows calls that the standard library does not offer."""

import ctypes
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from typing import Any

assert sys.platform == "win32"

# Our own instances, since the prototypes of `ctypes.windll` are shared with every other library.
_KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
_SECURITY = ctypes.WinDLL("advapi32", use_last_error=True)
_INVALID_HANDLE = HANDLE(-1).value


def _raise_if_false(result: Any, *_: object) -> Any:
    if not result or result == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _raise_if_error_code(result: Any, *_: object) -> Any:
    if result:
        raise ctypes.WinError(result)
    return result


def _declare(function: Any, result: type, *arguments: type) -> Callable[..., Any]:
    """Failure becomes an OSError. The calls here that return a DWORD return an error code."""
    function.restype, function.argtypes = result, arguments
    function.errcheck = _raise_if_error_code if result is DWORD else _raise_if_false
    call: Callable[..., Any] = function
    return call


CreateDirectory = _declare(_KERNEL.CreateDirectoryW, BOOL, LPCWSTR, LPVOID)
CreateFile = _declare(
    _KERNEL.CreateFileW, HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
)
MoveFileEx = _declare(_KERNEL.MoveFileExW, BOOL, LPCWSTR, LPCWSTR, DWORD)
ReOpenFile = _declare(_KERNEL.ReOpenFile, HANDLE, HANDLE, DWORD, DWORD, DWORD)
LocalFree = ctypes.WINFUNCTYPE(None, LPVOID)(("LocalFree", _KERNEL))

ConvertSidToStringSid = _declare(_SECURITY.ConvertSidToStringSidW, BOOL, LPVOID, LPVOID)
ConvertStringToSecurityDescriptor = _declare(
    _SECURITY.ConvertStringSecurityDescriptorToSecurityDescriptorW,
    *(BOOL, LPCWSTR, DWORD, LPVOID, LPVOID),
)
GetAce = _declare(_SECURITY.GetAce, BOOL, LPVOID, DWORD, LPVOID)
GetSecurityInfo = _declare(_SECURITY.GetSecurityInfo, DWORD, HANDLE, DWORD, DWORD, *[LPVOID] * 5)
GetTokenInformation = _declare(
    _SECURITY.GetTokenInformation, BOOL, HANDLE, DWORD, LPVOID, DWORD, LPVOID
)
OpenProcessToken = _declare(_SECURITY.OpenProcessToken, BOOL, HANDLE, DWORD, LPVOID)
SetKernelObjectSecurity = _declare(_SECURITY.SetKernelObjectSecurity, BOOL, HANDLE, DWORD, LPVOID)
