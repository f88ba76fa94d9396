"""Who may read a file, by each system's own means."""

import ctypes
import re

from hostlatch.system import IS_WINDOWS

_ACCESS_LIST = 4


def is_private(path):
    if not IS_WINDOWS:
        return not path.stat().st_mode & 0o077
    descriptor, size = ctypes.create_string_buffer(4096), ctypes.c_ulong()
    text, windows = ctypes.c_wchar_p(), ctypes.windll.advapi32
    assert windows.GetFileSecurityW(str(path), _ACCESS_LIST, descriptor, 4096, ctypes.byref(size))
    assert windows.ConvertSecurityDescriptorToStringSecurityDescriptorW(
        descriptor, 1, _ACCESS_LIST, ctypes.byref(text), None
    )
    return set(re.findall(r"\(A;[^)]*;([^;)]+)\)", text.value)) - {"SY"} == {_me()}


def open_to_everyone(path):
    if not IS_WINDOWS:
        path.chmod(0o755 if path.is_dir() else 0o644)
        return
    descriptor, windows = ctypes.c_void_p(), ctypes.windll.advapi32
    assert windows.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        f"D:P(A;;FA;;;{_me()})(A;;FR;;;WD)", 1, ctypes.byref(descriptor), None
    )
    assert windows.SetFileSecurityW(str(path), _ACCESS_LIST, descriptor)


def _me():
    from hostlatch.system.windows.security import current_user

    return current_user()
