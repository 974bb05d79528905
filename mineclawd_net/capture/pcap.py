"""The pcap and pcapng containers, read one packet at a time."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

MAX_BLOCK_BYTES = 16 * 1024 * 1024
MAX_INTERFACES = 65_536

type Captured = tuple[float, int, bytes]
"""The time, the link type and the bytes."""

# The byte order, and the ticks in a second.
_PCAP_MAGIC = {
    b"\xd4\xc3\xb2\xa1": ("<", 1e6),
    b"\xa1\xb2\xc3\xd4": (">", 1e6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e9),
    b"\xa1\xb2\x3c\x4d": (">", 1e9),
}
_SECTION = b"\x0a\x0d\x0d\x0a"
_SECTION_ORDER = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE_BLOCK, _SIMPLE_BLOCK, _ENHANCED_BLOCK = 1, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class Damaged(Exception):
    """The rest of the file cannot be read."""


class _Interface(NamedTuple):
    link_type: int
    ticks_per_s: int
    offset_s: int


def is_pcap(head: bytes) -> bool:
    return head[:4] in _PCAP_MAGIC or head[:4] == _SECTION


def read_packets(file: IO[bytes]) -> Iterator[Captured]:
    """Raises `Damaged` after the last whole packet, if the file does not end there."""
    magic = file.read(4)
    try:
        yield from _pcapng(file) if magic == _SECTION else _pcap(file, *_PCAP_MAGIC[magic])
    except struct.error, LookupError:
        raise Damaged("it is cut off or damaged inside a header") from None


def _pcap(file: IO[bytes], order: str, ticks_per_s: float) -> Iterator[Captured]:
    # The upper half of this field describes checksums.
    link_type = struct.unpack(order + "16xI", file.read(20))[0] & 0xFFFF
    unpack = struct.Struct(order + "III4x").unpack
    while header := file.read(16):
        seconds, ticks, size = unpack(header)
        yield seconds + ticks / ticks_per_s, link_type, _whole(file, size)


def _pcapng(file: IO[bytes]) -> Iterator[Captured]:
    header = _SECTION + file.read(8)
    time = 0.0
    while header:
        if header.startswith(_SECTION):
            order = _SECTION_ORDER[header[8:]]
            unpack_header = struct.Struct(order + "III").unpack
            unpack_packet = struct.Struct(order + "III").unpack_from
            interfaces: list[_Interface] = []
        # Every block has at least one more word after its type and size.
        kind, size, word = unpack_header(header)
        rest = _whole(file, size - 12)
        if kind == _ENHANCED_BLOCK:
            link_type, ticks_per_s, offset_s = interfaces[word]
            high, low, captured = unpack_packet(rest)
            time = (high << 32 | low) / ticks_per_s + offset_s
            yield time, link_type, rest[16 : 16 + captured]
        elif kind == _SIMPLE_BLOCK:
            yield time, interfaces[0].link_type, rest[: min(word, len(rest) - 4)]
        elif kind == _INTERFACE_BLOCK and len(interfaces) < MAX_INTERFACES:
            interfaces.append(_interface(order, header[8:] + rest[:-4]))
        header = file.read(12)


def _interface(order: str, body: bytes) -> _Interface:
    ticks_per_s, offset_s, at = 10**6, 0, 8
    while at + 4 <= len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == _RESOLUTION_OPTION:
            ticks_per_s = (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F)
        elif code == _OFFSET_OPTION:
            (offset_s,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return _Interface(struct.unpack_from(order + "H", body)[0], ticks_per_s, offset_s)


def _whole(file: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= MAX_BLOCK_BYTES:
        raise Damaged(f"it claims a packet of {size:,} bytes")
    data = file.read(size)
    if len(data) < size:
        raise Damaged("it is cut off inside a packet")
    return data
