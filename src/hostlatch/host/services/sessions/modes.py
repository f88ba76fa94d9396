"""What dropped output did to the terminal, so that a replay can start in the same state."""

import re

_SETTING = re.compile(rb"\x1b(?:\[\?(?P<modes>[\d;]{1,64})(?P<state>[hl])|=|>|c)")
# The start of an escape sequence: a control sequence, or a string such as a title or a link.
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|[\]P][^\x07\x1b]*|[ -/]*)")
_LONGEST_SEQUENCE = 4096
_ALTERNATE_SCREENS = (b"47", b"1047", b"1049")
# Cursor keys, wrapping, the cursor, the mouse, focus, and bracketed paste.
_KEPT = {b"%d" % mode for mode in (1, 7, 25, 1000, 1002, 1003, 1004, 1006, 2004)}


class Modes:
    def __init__(self) -> None:
        self._latest: dict[bytes, bytes] = {}  # Each setting's last sequence, oldest first.
        self._unfinished = b""

    def feed(self, dropped: bytes) -> None:
        data = self._unfinished + dropped
        if (last_escape := data.rfind(b"\x1b")) < 0:
            return
        for found in _SETTING.finditer(data):
            if found[0] == b"\x1bc":
                self._latest.clear()
            elif found["modes"]:
                for mode in found["modes"].split(b";"):
                    if mode in _KEPT or mode in _ALTERNATE_SCREENS:
                        name = b"screen" if mode in _ALTERNATE_SCREENS else mode
                        self._set(name, b"\x1b[?%s%s" % (mode, found["state"]))
            else:
                self._set(b"keypad", found[0])
        tail = data[last_escape:]
        is_cut = len(tail) <= _LONGEST_SEQUENCE and _UNFINISHED.fullmatch(tail)
        self._unfinished = tail if is_cut else b""

    @property
    def is_full_screen(self) -> bool:
        return self._latest.get(b"screen", b"").endswith(b"h")

    def prologue(self) -> bytes:
        """Return what to play before the first byte that was not dropped."""
        return b"".join(self._latest.values()) + self._unfinished

    def _set(self, name: bytes, sequence: bytes) -> None:
        self._latest.pop(name, None)
        self._latest[name] = sequence
