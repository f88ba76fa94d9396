"""Keeps the tool's WebSocket stream at a point where a close frame of ours may follow.

Frames pass as they are. But when only the start of a large one has come, that start goes on as a
fragment of its own, so that we never wait for, or hold, the rest.
"""

from hostlatch.wrap.proxy.replies import BadReplyError

# A frame up to this size is held until it is whole. Control frames, which cannot be split, are.
MAX_HELD_BYTES = 64 * 1024

_FINAL, _MASKED, _OPCODE = 0x80, 0x80, 0x0F
_CLOSE, _CONTROL = 0x08, 0x08
_LENGTH_IN_2_BYTES, _LENGTH_IN_8_BYTES = 126, 127
_HEADER_SIZES = {_LENGTH_IN_2_BYTES: 4, _LENGTH_IN_8_BYTES: 10}


def close_frame(code: int, reason: str) -> bytes:
    payload = code.to_bytes(2) + reason.encode()
    return _header(_FINAL | _CLOSE, len(payload)) + payload


class Framer:
    def __init__(self) -> None:
        self.has_closed = False
        self._held = b""  # The start of a frame, with its header.

    def feed(self, data: bytes) -> bytes:
        """Return whole frames only."""
        data = self._held + data
        start = 0
        while len(data) >= start + 2:
            flags, length = data[start], data[start + 1]
            if length & _MASKED or (flags & _CONTROL and length >= _LENGTH_IN_2_BYTES):
                raise BadReplyError("a WebSocket frame is malformed")
            payload_at = start + _HEADER_SIZES.get(length, 2)
            if length in _HEADER_SIZES:
                length = int.from_bytes(data[start + 2 : payload_at])
            arrived = len(data) - payload_at
            if arrived >= length:
                self.has_closed |= flags & _OPCODE == _CLOSE
                start = payload_at + length
            elif arrived > MAX_HELD_BYTES:
                # The rest becomes a continuation frame: no opcode, and no bits of an extension.
                self._held = _header(flags & _FINAL, length - arrived)
                fragment = _header(flags & ~_FINAL, arrived), memoryview(data)[payload_at:]
                return b"".join([data[:start], *fragment])
            else:
                break
        self._held = data[start:]
        return data[:start]


def _header(flags: int, length: int) -> bytes:
    if length < _LENGTH_IN_2_BYTES:
        return bytes([flags, length])
    if length < 2**16:
        return bytes([flags, _LENGTH_IN_2_BYTES]) + length.to_bytes(2)
    return bytes([flags, _LENGTH_IN_8_BYTES]) + length.to_bytes(8)
