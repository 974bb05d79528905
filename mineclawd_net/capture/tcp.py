"""Finds the TCP segment in a captured packet, and puts one direction's segments back in order."""

import heapq
import ipaddress
import struct
from collections.abc import Iterator

FIN, SYN, RST = 0x01, 0x02, 0x04
MAX_WINDOW_BYTES = 16 * 1024 * 1024
HELD_SEGMENT_OVERHEAD_BYTES = 200
"""What Python needs to keep a segment, beside its data."""

type Flow = tuple[bytes, bytes]
"""One direction of a connection: both addresses and both ports, each with the source first."""
type Segment = tuple[Flow, int, int, int, bytes, int]
"""The flow, sequence number, acknowledgement, flags, captured data, and the data's size on the wire."""
type Arrival = tuple[int, float]
"""A segment's place among those of its connection, and its time."""

# For each link type: the size of its header, and where that holds an EtherType.
LINK_TYPES: dict[int, tuple[int, int | None]] = {
    0: (4, None),  # BSD and Windows loopback
    1: (14, 12),  # Ethernet
    101: (0, None),  # raw IP
    108: (4, None),  # OpenBSD loopback
    113: (16, 14),  # Linux cooked
    228: (0, None),  # raw IPv4
    229: (0, None),  # raw IPv6
    276: (20, 0),  # Linux cooked v2
}
_IP_TYPES = (b"\x08\x00", b"\x86\xdd")
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")
_TCP = 6
_IPV6_OPTION_HEADERS = (0, 43, 60)
_IPV4 = struct.Struct("!BxHxxHxBxx8s").unpack_from
_IPV6 = struct.Struct("!4xHBx32s").unpack_from
_TCP_HEADER = struct.Struct("!4sIIBB").unpack_from


def segment_of(link_type: int, packet: bytes) -> Segment | None:
    """None for anything but TCP. Of a fragmented packet, only the first fragment is read."""
    at, type_at = LINK_TYPES[link_type]
    try:
        if type_at is not None:
            ether_type = packet[type_at : type_at + 2]
            while ether_type not in _IP_TYPES:
                if ether_type not in _VLAN_TYPES:
                    return None
                ether_type = packet[at + 2 : at + 4]
                at += 4
        version = packet[at] >> 4
        if version == 4:
            first, size, fragment, protocol, addresses = _IPV4(packet, at)
            if fragment & 0x1FFF:
                return None
            end = at + size
            at += (first & 0x0F) * 4
        elif version == 6:
            size, protocol, addresses = _IPV6(packet, at)
            at += 40
            end = at + size
            while protocol in _IPV6_OPTION_HEADERS:
                protocol = packet[at]
                at += 8 + 8 * packet[at + 1]
        else:
            return None
        if protocol != _TCP:
            return None
        ports, sequence, acknowledged, offset, flags = _TCP_HEADER(packet, at)
    except struct.error, IndexError:
        return None
    if not size:
        # A network card that cuts segments itself is handed packets with no size in them.
        end = len(packet)
    at += (offset >> 4) * 4
    return (addresses, ports), sequence, acknowledged, flags, packet[at:end], end - at


def reverse(flow: Flow) -> Flow:
    addresses, ports = flow
    half = len(addresses) // 2
    return addresses[half:] + addresses[:half], ports[2:] + ports[:2]


def source_port(flow: Flow) -> int:
    return int.from_bytes(flow[1][:2])


def source(flow: Flow) -> str:
    address = ipaddress.ip_address(flow[0][: len(flow[0]) // 2])
    return f"[{address}]:{source_port(flow)}" if address.version == 6 else f"{address}:{source_port(flow)}"


class Reassembly:
    """One direction's bytes, each once and in order. Offsets count from `first`, a sequence number."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.offset = 0
        self.known_end = 0
        """How far the sender is known to have got, whether or not the bytes were captured."""
        self.held_bytes = 0
        self._held: list[tuple[int, Arrival, bytes]] = []

    def offset_of(self, sequence: int) -> int:
        # Sequence numbers wrap at 32 bits: take the reading that is nearest to where we are.
        return self.offset + (sequence - self.first - self.offset + 2**31) % 2**32 - 2**31

    def is_behind(self, acknowledged: int) -> bool:
        """Whether the other end has received bytes that the capture has not shown."""
        return 0 < self.offset_of(acknowledged) - self.offset < MAX_WINDOW_BYTES

    def add(self, start: int, arrival: Arrival, data: bytes) -> None:
        if data and start + len(data) > self.offset:
            heapq.heappush(self._held, (start, arrival, data))
            self.held_bytes += len(data) + HELD_SEGMENT_OVERHEAD_BYTES

    def ready(self) -> Iterator[tuple[Arrival, bytes]]:
        while self._held and self._held[0][0] <= self.offset:
            start, arrival, data = heapq.heappop(self._held)
            self.held_bytes -= len(data) + HELD_SEGMENT_OVERHEAD_BYTES
            if fresh := data[self.offset - start :]:
                self.offset += len(fresh)
                yield arrival, fresh

    def skip_gap(self) -> int:
        """Stop waiting for the next missing bytes, and say how many they are."""
        missing = max((self._held[0][0] if self._held else self.known_end) - self.offset, 0)
        self.offset += missing
        return missing
