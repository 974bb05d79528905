"""Picks MineClawd's connections out of all the traffic in a pcap.

Nothing is kept for a foreign connection. One is followed from its SYN until its first bytes show what it is,
and after that only if one of its segments names a channel. So the port does not matter, nor does it matter
that the capture began late.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from mineclawd_net.capture import minecraft, pcap, tcp
from mineclawd_net.capture.connection import Connection, Half, Speaks
from mineclawd_net.capture.events import Event, Happening, Note
from mineclawd_net.capture.framing import names_a_channel
from mineclawd_net.errors import UsageError

MAX_CONNECTIONS = 4_096
"""Of ours, and as many again that may turn out to be. Beyond that, the longest silent one is dropped."""
MAX_HELD_BYTES = 32 * 1024 * 1024
"""Of early segments and unfinished packets, in all connections together."""


def read_pcap(file: IO[bytes]) -> Iterator[Event]:
    traffic = _Traffic()
    events = traffic.events
    time, readable, unknown_types, damage = 0.0, False, set(), None
    try:
        for time, link_type, packet in pcap.read_packets(file):
            if link_type not in tcp.LINK_TYPES:
                unknown_types.add(link_type)
                continue
            readable = True
            if segment := tcp.segment_of(link_type, packet):
                traffic.add(time, segment)
                if events:
                    yield from events
                    events.clear()
    except pcap.Damaged as error:
        damage = error
    types = ", ".join(map(str, sorted(unknown_types)))
    if not readable and (damage or types):
        raise UsageError(f"This pcap cannot be read: {damage or f'link type {types} is not supported'}.")
    traffic.finish()
    yield from events
    if types:
        yield Note(time, 0, Happening.UNREADABLE, f"packets of link type {types} were left out")
    if traffic.tls_connections and not traffic.links:
        count = f"{traffic.tls_connections:,} connections"
        yield Note(time, 0, Happening.ENCRYPTED, f"TLS hides what is in {count}, which may include a link")
    if damage:
        yield Note(time, 0, Happening.CUT, f"the rest of the file is lost: {damage}")


class _Traffic:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.links = 0
        self.tls_connections = 0
        self._halves: dict[tcp.Flow, Half] = {}
        # Each in the order of last activity.
        self._ours: OrderedDict[Connection, None] = OrderedDict()
        self._candidates: OrderedDict[Connection, None] = OrderedDict()
        self._held_bytes = 0

    def add(self, time: float, segment: tcp.Segment) -> None:
        flow, sequence, _, flags, data, size = segment
        half = self._halves.get(flow)
        if flags & tcp.SYN:
            first = (sequence + 1) % 2**32
            if half and half.stream and half.stream.first != first:
                self._drop(half.connection, "its ports were used again")
                half = None
            half = half or self._follow(flow)
            if not half.stream:
                half.start(first, at_beginning=True)
        elif not half:
            if not data:
                return
            if data[1:2] == b"\0" and minecraft.is_login(data[1 : data[0] + 1]):
                half = self._follow(flow)
                half.start(sequence, at_beginning=True)
            elif names_a_channel(data):
                half = self._follow(flow)
            else:
                return
        if half.connection.is_read and (size > 0 or flags & (tcp.FIN | tcp.RST)):
            with self._weighing(half.connection):
                half.connection.add(half, time, segment)
            self._keep_or_forget(half.connection)

    def finish(self) -> None:
        for connection in [*self._ours, *self._candidates]:
            self._drop(connection)

    def _keep_or_forget(self, connection: Connection) -> None:
        # One of ours stays known after its end, or a segment sent again would look like a new connection.
        if connection.link:
            self._candidates.pop(connection, None)
            self._touch(self._ours, connection)
        elif connection.is_read:
            self._touch(self._candidates, connection)
        else:
            self.tls_connections += connection.speaks is Speaks.TLS
            self._drop(connection)
        if self._held_bytes > MAX_HELD_BYTES:
            by_size = sorted([*self._ours, *self._candidates], key=lambda each: each.held_bytes)
            while self._held_bytes > MAX_HELD_BYTES // 2:
                with self._weighing(fullest := by_size.pop()):
                    fullest.shed()

    @contextmanager
    def _weighing(self, connection: Connection) -> Iterator[None]:
        self._held_bytes -= connection.held_bytes
        yield
        self._held_bytes += connection.held_bytes

    def _follow(self, flow: tcp.Flow) -> Half:
        connection = Connection(flow, self.events, self._next_link)
        self._halves.update((half.flow, half) for half in connection.halves)
        self._touch(self._candidates, connection)
        return connection.halves[0]

    def _touch(self, group: OrderedDict[Connection, None], connection: Connection) -> None:
        group[connection] = None
        group.move_to_end(connection)
        if len(group) > MAX_CONNECTIONS:
            self._drop(next(iter(group)))

    def _drop(self, connection: Connection, how: str = "") -> None:
        with self._weighing(connection):
            connection.end(how)
        self._ours.pop(connection, None)
        self._candidates.pop(connection, None)
        for half in connection.halves:
            self._halves.pop(half.flow, None)

    def _next_link(self) -> int:
        self.links += 1
        return self.links
