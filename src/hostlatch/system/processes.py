"""Other processes of this machine."""

import sys

if sys.platform == "win32":
    import _winapi

    def is_alive(pid: int) -> bool:
        # Not os.kill: signal 0 is Ctrl-C here, and any other ends the process.
        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError as error:
            return isinstance(error, PermissionError)
        try:
            return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(process)

else:
    import os

    def is_alive(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return True
