"""What dropped output did to the terminal, so that a replay can start in the same state."""

import re

_SETTING = re.compile(
    rb"\x1b(?:\[\?(?P<modes>[\d;]{1,64})(?P<state>[hl])"
    rb"|(?P<keypad>[=>])|(?P<margins>\[[\d;]{0,16}r)|(?P<reset>c))"
)
# The start of an escape sequence: a control sequence, or a string such as a title or a link.
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|[\]P][^\x07\x1b]*|[ -/]*)\Z")
_LONGEST_SEQUENCE = 4096
_ALTERNATE_SCREENS = (b"47", b"1047", b"1049")
# Cursor keys, origin, wrapping, the cursor, the mouse, focus, and bracketed paste.
_KEPT = {b"%d" % mode for mode in (1, 6, 7, 25, 1000, 1002, 1003, 1004, 1006, 2004)}


class Modes:
    def __init__(self) -> None:
        self._latest: dict[bytes, bytes] = {}  # Each setting's last sequence, oldest first.
        self._unfinished = b""

    def feed(self, dropped: bytes) -> None:
        data = self._unfinished + dropped
        if b"\x1b" not in data:
            return
        for found in _SETTING.finditer(data):
            if found["reset"]:
                self._latest.clear()
            elif found["modes"]:
                for mode in found["modes"].split(b";"):
                    if mode in _KEPT or mode in _ALTERNATE_SCREENS:
                        name = b"screen" if mode in _ALTERNATE_SCREENS else mode
                        self._set(name, b"\x1b[?%s%s" % (mode, found["state"]))
            else:
                self._set(b"keypad" if found["keypad"] else b"margins", found[0])
        cut = _UNFINISHED.search(data[-_LONGEST_SEQUENCE:])
        self._unfinished = cut[0] if cut else b""

    @property
    def is_full_screen(self) -> bool:
        return self._latest.get(b"screen", b"").endswith(b"h")

    def prologue(self) -> bytes:
        """Return what to play before the first byte that was not dropped."""
        return b"".join(self._latest.values()) + self._unfinished

    def _set(self, name: bytes, sequence: bytes) -> None:
        self._latest.pop(name, None)
        self._latest[name] = sequence
