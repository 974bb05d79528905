"""Cuts a byte stream into length-prefixed units, and finds its way back in after a gap.

Bridge frames and Minecraft packets are both a VarInt length and then that many bytes.
"""

import re
from collections.abc import Callable, Iterator

from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.fields import VARINT_MAX_BYTES
from mineclawd_net.wire.frames import MAX_FRAME_BYTES, MESSAGES

_LENGTH_MAX_BYTES = 3
_KEPT_WHILE_LOST_BYTES = 128
"""More than a channel's name and all that can stand before it."""
_NAMES = re.compile(b"|".join(re.escape(channel.encode()) for channel in MESSAGES))


def names_a_channel(data: bytes) -> bool:
    # The plain searches are far faster than the pattern, and nearly all foreign data fails them.
    return (b"mineclawd:" in data or b"bridge:" in data) and _NAMES.search(data) is not None


def varint_at(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """An unsigned VarInt and the offset after it. Raises `IndexError` if the data ends first.

    It runs for each packet of a game's traffic, where a construct would take ten times as long.
    """
    value = 0
    for index in range(VARINT_MAX_BYTES):
        byte = data[at + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ProtocolError(f"a VarInt is longer than {VARINT_MAX_BYTES} bytes")


class Units:
    """One direction's units. While `lost`, the next unit's start is unknown: see `find_start`."""

    def __init__(self, lost: bool) -> None:
        self.lost = lost
        self.buffer = bytearray()

    def lose(self) -> None:
        self.lost = True
        self.buffer.clear()

    def take(self) -> bytes | None:
        try:
            size, start = varint_at(self.buffer, 0)
        except IndexError:
            return None
        if size > MAX_FRAME_BYTES:
            raise ProtocolError(f"a length of {size:,} is over {MAX_FRAME_BYTES:,} bytes", Code.TOO_LARGE)
        if len(self.buffer) < start + size:
            return None
        unit = bytes(self.buffer[start : start + size])
        del self.buffer[: start + size]
        return unit

    def find_start(self, heads: tuple[int, ...], accept: Callable[[bytes], bool]) -> None:
        """Skip to the first unit that names a channel and that `accept` likes.

        `heads` are the numbers of bytes that can stand in a unit before the name.
        """
        keep = max(len(self.buffer) - _KEPT_WHILE_LOST_BYTES, 0)
        for name_at in [name.start() for name in _NAMES.finditer(self.buffer)]:
            for start, content, end in self._readings(name_at, heads):
                if end > len(self.buffer):
                    keep = min(keep, start)
                elif accept(bytes(self.buffer[content:end])):
                    del self.buffer[:start]
                    self.lost = False
                    return
        del self.buffer[:keep]

    def _readings(self, name_at: int, heads: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
        # A VarInt cannot be read backwards: the bytes before its last may belong to the unit before.
        for content in (name_at - head for head in heads):
            if content > 0 and self.buffer[content - 1] < 0x80:
                for start in range(content - 1, max(content - 1 - _LENGTH_MAX_BYTES, -1), -1):
                    if start < content - 1 and self.buffer[start] < 0x80:
                        break
                    yield start, content, content + varint_at(self.buffer, start)[0]
