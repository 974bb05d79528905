"""Builds pcap files byte by byte, with none of the code that reads them."""

import ipaddress
import json
import struct
from uuid import UUID

from mineclawd_net.cli.main import main
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.frames import NIL, encode

ALEX = UUID("3f2b8c1e-7a44-4d09-9b6e-51c0de7a11a1")
SAM = UUID("a90d47e2-15bc-3e68-8f30-6b2277c4e5d9")
FIN, SYN, RST, ACK = 1, 2, 4, 16
START, DELTA, DONE, ERROR, STATUS, CLEAR = range(6)

HANDSHAKE = [
    (True, bridge.Challenge(1, bytes(range(32))), NIL),
    (False, bridge.Hello(1, "lobby", b"n" * 32, b"p" * 32, (("loader", "fabric"),), ("run_command",)), NIL),
    (True, bridge.Welcome(b"q" * 32), NIL),
]
TALK = [
    *HANDSHAKE,
    (False, bridge.Join("Alex"), ALEX),
    (False, channels.ClientReady(), ALEX),
    (False, bridge.Join("Sam"), SAM),
    (False, bridge.Command(2, "", "mclawd make it day"), ALEX),
    (True, channels.StreamEvent("r1", START, '{"sessionId":"1a2b","request":"make it day"}'), ALEX),
    (True, channels.StreamEvent("r2", START, '{"sessionId":"","request":"hello"}'), SAM),
    (True, bridge.Call(300, 30_000, 2, "run_command", ("time set day",)), ALEX),
    (False, bridge.Result(300, 0, -1000, ("Set the time", "")), ALEX),
    (True, channels.StreamEvent("r1", DELTA, "昼 😀 " * 900), ALEX),
    (True, channels.StreamEvent("r1", DONE), ALEX),
    (True, channels.StreamEvent("r2", DONE), SAM),
    (False, bridge.Leave(), ALEX),
]


class Tcp:
    """One connection. Its methods return IP packets."""

    def __init__(self, client="10.0.0.2", server="10.0.0.1", ports=(40000, 7777), first=1000):
        self.addresses = [ipaddress.ip_address(each).packed for each in (client, server)]
        self.ports = ports
        self.next = [first, first + 77]

    def packet(self, from_server, data=b"", flags=ACK):
        us, them = int(from_server), int(not from_server)
        numbers = self.next[us] % 2**32, self.next[them] % 2**32
        segment = struct.pack("!HHIIBBH4x", self.ports[us], self.ports[them], *numbers, 0x50, flags, 65535)
        segment += data
        self.next[us] += len(data) + bool(flags & (SYN | FIN))
        addresses = self.addresses[us] + self.addresses[them]
        if len(addresses) == 8:
            return struct.pack("!BxH2xHBB2x", 0x45, 20 + len(segment), 0x4000, 64, 6) + addresses + segment
        return struct.pack("!IHBB", 6 << 28, len(segment), 6, 64) + addresses + segment

    def open(self):
        return [self.packet(False, flags=SYN), self.packet(True, flags=SYN | ACK), self.packet(False)]

    def send(self, from_server, data, size=1400):
        return [self.packet(from_server, data[at : at + size]) for at in range(0, len(data), size)]

    def talk(self, talk, size=1400):
        """Each entry has a message and its player, or bytes."""
        return [
            packet
            for from_server, what, *player in talk
            for packet in self.send(from_server, encode(what, *player) if player else what, size)
        ]

    def close(self):
        return [self.packet(False, flags=FIN | ACK), self.packet(True, flags=FIN | ACK), self.packet(False)]

    def whole(self, talk, size=1400):
        return self.open() + self.talk(talk, size) + self.close()


def on_link(link_type, packet):
    is_v4 = packet[0] >> 4 == 4
    ether_type = b"\x08\x00" if is_v4 else b"\x86\xdd"
    return {
        0: struct.pack("<I", 2 if is_v4 else 30) + packet,
        1: (bytes(12) + ether_type + packet).ljust(60, b"\0"),
        113: struct.pack("!HHH8x", 0, 772, 6) + ether_type + packet,
        276: ether_type + struct.pack("!2xIHBB8x", 1, 772, 0, 6) + packet,
    }.get(link_type, packet)


def pcap(packets, link_type=1, order="<", step_s=0.001):
    parts = [struct.pack(order + "IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, link_type)]
    for number, packet in enumerate(packets):
        data = on_link(link_type, packet)
        seconds, micros = divmod(round(number * step_s * 1e6), 10**6)
        parts += [struct.pack(order + "IIII", 1_700_000_000 + seconds, micros, len(data), len(data)), data]
    return b"".join(parts)


def pcapng(packets, link_types=(1,), order="<"):
    """The packets take turns among the interfaces, which count nanoseconds."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + size + body + size

    parts = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    parts += [block(1, struct.pack(order + "HHIHHB3x4x", each, 0, 0, 9, 1, 9)) for each in link_types]
    parts.append(block(4, bytes(4)))
    for number, packet in enumerate(packets):
        interface = number % len(link_types)
        data = on_link(link_types[interface], packet)
        time = divmod(1_700_000_000 * 10**9 + number * 10**6, 2**32)
        parts.append(block(6, struct.pack(order + "IIIII", interface, *time, len(data), len(data)) + data))
    return b"".join(parts)


def packets_of(content):
    """The Ethernet frames of a little-endian pcap, as IP packets."""
    at, found = 24, []
    while at < len(content):
        size = struct.unpack_from("<I", content, at + 8)[0]
        found.append(content[at + 16 + 14 : at + 16 + size])
        at += 16 + size
    return found


class Decoder:
    """Runs `mineclawd-net decode` on some bytes."""

    def __init__(self, path, capsys):
        self.path, self.capsys = path, capsys

    def run(self, content, *options):
        self.path.write_bytes(content)
        code = main(["decode", str(self.path), *options])
        return code, *self.capsys.readouterr()

    def text(self, content, *options):
        code, out, err = self.run(content, *options)
        assert (code, err) == (0, "")
        return out

    def __call__(self, content, *options):
        return [json.loads(line) for line in self.text(content, "--json", *options).split("\n")[:-1]]
