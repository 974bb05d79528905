"""One TCP connection of a pcap: works out what it speaks, and turns its bytes into events."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from operator import itemgetter

from mineclawd_net.capture import minecraft, tcp
from mineclawd_net.capture.events import Event, Happening, Note, Packet, Side
from mineclawd_net.capture.framing import Units, varint_at
from mineclawd_net.capture.minecraft import Encrypted, Minecraft
from mineclawd_net.capture.rules import bad_framing
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import MAX_HANDSHAKE_FRAME_BYTES, MESSAGES, Frame
from mineclawd_net.wire.message import Sender

BRIDGE_PORT = 25590
GAP_AFTER_S = 10
"""How long a hole may wait for a segment that is late or sent again."""

_HEADS = (17, *minecraft.HEADS)
_TLS_HELLO = b"\x16\x03"


class Speaks(Enum):
    UNKNOWN = auto()
    BRIDGE = auto()
    MINECRAFT = auto()
    FOREIGN = auto()
    TLS = auto()
    NO_MORE = auto()
    """It has ended, or has been named as encrypted or of another version."""


class Half:
    """One direction of a connection."""

    def __init__(self, connection: Connection, flow: tcp.Flow) -> None:
        self.connection = connection
        self.flow = flow
        self.stream: tcp.Reassembly | None = None
        self.units = Units(lost=True)
        self.latest: tcp.Arrival = (0, 0.0)
        self.hole_since: tcp.Arrival | None = None
        self.fin: int | None = None

    def start(self, first: int, at_beginning: bool) -> tcp.Reassembly:
        self.stream = tcp.Reassembly(first)
        self.units.lost = not at_beginning
        return self.stream


class Connection:
    """Appends its events to `events`. It gets a link number once it turns out to be ours.

    While one direction has a hole, both wait, so that an answer is never read before its question.
    """

    def __init__(self, flow: tcp.Flow, events: list[Event], next_link: Callable[[], int]) -> None:
        self.halves = (Half(self, flow), Half(self, tcp.reverse(flow)))
        self.speaks = Speaks.UNKNOWN
        self.link = 0
        self._events = events
        self._next_link = next_link
        self._server = self.halves[1]
        self._minecraft: Minecraft | None = None
        self._arrival: tcp.Arrival = (0, 0.0)
        self._time = 0.0
        # Bytes that are in order, or the number of bytes in a gap.
        self._unread: list[tuple[tcp.Arrival, Half, bytes | int]] = []
        self._unread_bytes = 0

    @property
    def is_read(self) -> bool:
        return self.speaks in (Speaks.UNKNOWN, Speaks.BRIDGE, Speaks.MINECRAFT)

    @property
    def held_bytes(self) -> int:
        held = self._unread_bytes
        for half in self.halves:
            held += len(half.units.buffer) + (half.stream.held_bytes if half.stream else 0)
        return held

    def add(self, half: Half, time: float, segment: tcp.Segment) -> None:
        _, sequence, acknowledged, flags, data, size = segment
        self._arrival = (self._arrival[0] + 1, time)
        if flags & tcp.RST:
            self.end("reset")
            return
        stream = half.stream or half.start(sequence, bool(self._minecraft and not self._minecraft.playing))
        start = stream.offset_of(sequence + bool(flags & tcp.SYN))
        stream.known_end = max(stream.known_end, start + size)
        if flags & tcp.FIN:
            half.fin = start + size
        # What fills a hole was sent before what showed the hole.
        fills_hole = half.hole_since if start <= stream.offset else None
        stream.add(start, fills_hole or self._arrival, data)
        self._collect(half, stream)
        half.hole_since = (half.hole_since or self._arrival) if stream.offset < stream.known_end else None
        other = self._other(half)
        if data and other.stream and other.fin is None and other.stream.is_behind(acknowledged):
            other.hole_since = other.hole_since or (self._arrival[0] - 1, time)
        holes = [each.hole_since[1] for each in self.halves if each.hole_since]
        if not holes and all(each.fin is not None for each in self.halves):
            self.end("closed")
        elif not holes or time - min(holes) > GAP_AFTER_S:
            self._catch_up()

    def end(self, how: str = "") -> None:
        self._catch_up()
        if self.link and self.is_read:
            self._time = self._arrival[1]
            for half in self.halves:
                if half.units.buffer and not half.units.lost:
                    self._note(Happening.CUT, f"the last packet from the {self._side(half)} is incomplete")
            if how:
                self._note(Happening.CLOSED, how)
        self.speaks = Speaks.NO_MORE
        self.shed()

    def shed(self) -> None:
        """Free all that the connection holds."""
        self._catch_up()
        for half in self.halves:
            if half.units.buffer and not half.units.lost and self.link and self.is_read:
                self._note(Happening.GAP, "too many packets were unfinished at once, so one was left out")
            if half.units.buffer:
                half.units.lose()

    def _collect(self, half: Half, stream: tcp.Reassembly) -> None:
        for arrival, data in stream.ready():
            half.latest = max(half.latest, arrival)
            self._unread.append((half.latest, half, data))
            self._unread_bytes += len(data) + tcp.HELD_SEGMENT_OVERHEAD_BYTES

    def _catch_up(self) -> None:
        """Take each hole as a gap, and read everything in the order in which it arrived."""
        for half in self.halves:
            while half.stream and half.hole_since and (missing := half.stream.skip_gap()):
                half.latest = max(half.latest, half.hole_since)
                self._unread.append((half.latest, half, missing))
                self._collect(half, half.stream)
            half.hole_since = None
        unread, self._unread, self._unread_bytes = self._unread, [], 0
        for (_, self._time), half, data in sorted(unread, key=itemgetter(0)):
            if isinstance(data, bytes):
                self._feed(half, data)
                continue
            half.units.lose()
            if self.link and self.is_read:
                self._note(Happening.GAP, f"{data:,} bytes from the {self._side(half)} were not captured")

    def _feed(self, half: Half, data: bytes) -> None:
        units = half.units
        units.buffer += data
        while self.is_read:
            if self.speaks is Speaks.UNKNOWN and not units.lost and not self._identify(half):
                return
            if units.lost:
                units.find_start(_HEADS, partial(self._fits, half))
            try:
                if units.lost or (unit := units.take()) is None:
                    return
            except ProtocolError as error:
                self._unreadable(half, error)
                units.lost = True
                del units.buffer[:1]
            else:
                self._read(half, unit)
        units.lose()

    def _read(self, half: Half, unit: bytes) -> None:
        game = self._minecraft
        try:
            frame = game.read(unit, half is self._server) if game else Frame.parse(unit)
        except ProtocolError as error:
            self._unreadable(half, error)
        except Encrypted:
            self.speaks = Speaks.NO_MORE
            self._note(Happening.ENCRYPTED, "the Minecraft connection is encrypted (online mode)")
        else:
            if frame:
                name = game.name if game else ""
                self._events.append(Packet.read(self._time, self.link, self._side(half), frame, name))

    def _identify(self, half: Half) -> bool:
        """Judge a connection by its first bytes. False while there are too few, and if it is not ours."""
        head = bytes(half.units.buffer[:MAX_HANDSHAKE_FRAME_BYTES])
        try:
            size, at = varint_at(head, 0)
            unit = head[at : at + size]
            if len(unit) < size and at + size <= MAX_HANDSHAKE_FRAME_BYTES:
                return False
            if head.startswith(_TLS_HELLO):
                self._found_tls(half)
            elif minecraft.is_login(unit):
                half.units.take()
                self._found_login(half, varint_at(unit, 1)[0])
            elif (frame := Frame.parse(unit)).channel in MESSAGES:
                self._found(Speaks.BRIDGE, self._server_of(half, frame), Happening.OPENED, "bridge link")
        except IndexError:
            return False
        except ProtocolError:
            pass
        if self.speaks is Speaks.UNKNOWN:
            self.speaks = Speaks.FOREIGN
        return self.is_read

    def _found_tls(self, client: Half) -> None:
        self.speaks = Speaks.TLS
        if tcp.source_port(self._other(client).flow) == BRIDGE_PORT:
            what = "a connection to the bridge's port, encrypted with TLS,"
            self._found(Speaks.NO_MORE, self._other(client), Happening.ENCRYPTED, what)

    def _found_login(self, client: Half, protocol: int) -> None:
        if version := minecraft.VERSIONS.get(protocol):
            self._minecraft = Minecraft(version)
            what = f"Minecraft {version.name} connection"
            self._found(Speaks.MINECRAFT, self._other(client), Happening.LOGIN, what)
        else:
            known = " and ".join(version.name for version in minecraft.VERSIONS.values())
            what = f"only Minecraft {known} can be read, not protocol {protocol}"
            self._found(Speaks.NO_MORE, self._other(client), Happening.UNREADABLE, what)

    def _fits(self, half: Half, unit: bytes) -> bool:
        """Whether reading can go on from this unit. The first that fits says what the connection speaks."""
        late = "the capture begins in the middle of a"
        try:
            if self.speaks is not Speaks.BRIDGE and (guess := Minecraft.guess(unit)):
                game, from_server = guess
                if self.speaks is Speaks.UNKNOWN:
                    server = half if from_server else self._other(half)
                    self._found(Speaks.MINECRAFT, server, Happening.GAP, f"{late} Minecraft connection")
                if not (self._minecraft and self._minecraft.playing):
                    self._minecraft = game
                return True
            if self.speaks is not Speaks.MINECRAFT and (frame := Frame.parse(unit)).message():
                if self.speaks is Speaks.UNKNOWN:
                    self._found(Speaks.BRIDGE, self._server_of(half, frame), Happening.GAP, f"{late} link")
                return True
        except ProtocolError:
            pass
        return False

    def _server_of(self, half: Half, frame: Frame) -> Half:
        sender = MESSAGES[frame.channel].sender
        if sender is Sender.EITHER:
            return min(self.halves, key=lambda each: tcp.source_port(each.flow))
        return half if sender is Sender.SERVER else self._other(half)

    def _found(self, speaks: Speaks, server: Half, kind: Happening, what: str) -> None:
        self.speaks, self._server, self.link = speaks, server, self._next_link()
        self._note(kind, f"{what} from {tcp.source(self._other(server).flow)} to {tcp.source(server.flow)}")

    def _unreadable(self, half: Half, error: ProtocolError) -> None:
        flags = () if self._minecraft else (bad_framing(error),)
        text = f"bytes from the {self._side(half)} make no sense: {error}"
        self._events.append(Note(self._time, self.link, Happening.UNREADABLE, text, flags))

    def _note(self, kind: Happening, text: str) -> None:
        self._events.append(Note(self._time, self.link, kind, text))

    def _side(self, half: Half) -> Side:
        return Side.SERVER if half is self._server else Side.CLIENT if self._minecraft else Side.RELAY

    def _other(self, half: Half) -> Half:
        return self.halves[half is self.halves[0]]
