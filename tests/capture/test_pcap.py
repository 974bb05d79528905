"""`decode` on pcaps: containers, link types, reassembly and Minecraft connections."""

import io
import json
import random
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.capture import traffic
from mineclawd_net.capture.reading import read_events
from mineclawd_net.capture.timeline import Timeline
from mineclawd_net.errors import UsageError
from mineclawd_net.wire import bridge
from mineclawd_net.wire.frames import NIL, encode
from tests.capture.pcaps import ALEX, HANDSHAKE, RST, TALK, Tcp, packets_of, pcap, pcapng

SAMPLES = Path(__file__).parent.parent / "data" / "captures"
LOADERS = ["fabric-1.20.1", "forge-1.20.1", "neoforge-1.21.1"]
EXPECTED = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_bytes().splitlines()]
FRAMES = [
    ("server" if from_server else "relay", str(player), message.channel, message.build().hex())
    for from_server, message, player in TALK
]


def frames(lines):
    return [(e["from"], e["player"], e["channel"], e["body"]) for e in lines if e["type"] == "packet"]


def notes(lines):
    return [(each["kind"], each["text"]) for each in lines if each["type"] == "note"]


def as_expected(lines):
    return [
        {"from": e["from"], "channel": e["channel"], "values": list(e["fields"].values()), "body": e["body"]}
        for e in lines
    ]


def sample(loader):
    return (SAMPLES / f"{loader}.pcap").read_bytes()


def sample_talk(loader):
    """The data of a sample's segments, each with whether the server sent it."""
    segments = [packet[20:] for packet in packets_of(sample(loader))]
    return [(each[:2] == struct.pack("!H", 25565), each[(each[12] >> 4) * 4 :]) for each in segments]


@pytest.mark.parametrize("loader", LOADERS)
def test_a_real_minecraft_connection_gives_exactly_its_packets(decode, loader):
    lines = decode(sample(loader))
    assert as_expected(lines) == EXPECTED
    assert {each["name"] for each in lines} == {"Tester"}
    assert not any(each["flags"] for each in lines)


@pytest.mark.parametrize("loader", LOADERS)
def test_a_minecraft_connection_in_small_shuffled_segments(decode, loader):
    tcp = Tcp("fd00::2", "fd00::1")
    opening, packets = tcp.open(), tcp.talk(sample_talk(loader), size=7)
    for at in range(0, len(packets), 5):
        packets[at : at + 5] = reversed(packets[at : at + 5])
    lines = as_expected(decode(pcap(opening + packets)))
    for side in ("client", "server"):
        assert [e for e in lines if e["from"] == side] == [e for e in EXPECTED if e["from"] == side]


@pytest.mark.parametrize("loader", LOADERS)
def test_a_minecraft_connection_without_its_syn_or_without_its_login(decode, loader):
    talk = sample_talk(loader)
    assert as_expected(decode(pcap(Tcp().talk(talk)))) == EXPECTED
    ready = next(at for at, (_, data) in enumerate(talk) if b"mineclawd:client_ready" in data)
    first, *rest = decode(pcap(Tcp().talk(talk[ready:])))
    assert first["kind"] == "gap" and "middle of a Minecraft connection" in first["text"]
    assert as_expected(rest) == EXPECTED


@pytest.mark.parametrize("link_type", [0, 1, 101, 113, 276])
@pytest.mark.parametrize("addresses", [("10.0.0.2", "10.0.0.1"), ("fd00::2", "::1")])
def test_link_types_and_ip_versions(decode, link_type, addresses):
    lines = decode(pcap(Tcp(*addresses).whole(TALK, size=3), link_type))
    assert frames(lines) == FRAMES and not notes(lines)


@pytest.mark.parametrize("order", "<>")
def test_containers_in_both_byte_orders_with_mixed_link_types(decode, order):
    packets = Tcp().whole(TALK)
    classic = decode(pcap(packets, order=order))
    assert frames(classic) == FRAMES
    assert classic[0]["time"] == 1_700_000_000.003
    assert decode(pcapng(packets[:9], (1, 113, 276, 0), order) + pcapng(packets[9:], (276,)))[0] == classic[0]
    assert (
        frames(decode(pcapng(packets[:9], (1, 113, 276, 0), order) + pcapng(packets[9:], (276,)))) == FRAMES
    )


@pytest.mark.parametrize("seed", range(10))
def test_segments_repeated_overlapping_and_out_of_order_across_a_sequence_wrap(decode, seed):
    chance = random.Random(seed)
    tcp, twin = Tcp(first=2**32 - 500), Tcp(first=2**32 - 500)
    opening, _ = tcp.open(), twin.open()
    packets = tcp.talk(TALK, size=50) + tcp.close() + chance.sample(twin.talk(TALK, size=83), 40)
    chance.shuffle(packets)
    lines = decode(pcap(opening + opening + packets))
    assert not notes(lines)
    assert sorted(frames(lines), key=lambda frame: frame[0]) == sorted(FRAMES, key=lambda frame: frame[0])


def test_a_late_segment_keeps_its_place_before_the_answer(decode):
    tcp = Tcp()
    packets = tcp.open() + tcp.talk(TALK, size=20)
    late = packets.pop(next(at for at, packet in enumerate(packets) if b"set d" in packet))
    lines = decode(pcap([*packets, late]))
    assert frames(lines) == FRAMES and not any(each["flags"] for each in lines)


@pytest.mark.parametrize("step_s", [0.001, 3])
def test_a_gap_is_named_and_reading_goes_on_without_blaming_anyone(decode, step_s):
    packets = [each for each in Tcp().whole(TALK) if b"time set day" not in each]
    lines = decode(pcap(packets, step_s=step_s))
    assert notes(lines) == [("gap", "61 bytes from the server were not captured")]
    assert frames(lines) == [each for each in FRAMES if each[2] != "bridge:call"]
    assert not any(each["flags"] for each in lines)
    assert [each["time"] for each in lines] == sorted(each["time"] for each in lines)


def test_a_capture_that_begins_inside_a_frame(decode):
    stream = b"".join(encode(message, player) for from_server, message, player in TALK if from_server)
    lines = decode(pcap(Tcp().send(True, stream[stream.index(b"make it day") :], size=700)))
    assert "middle of a link from 10.0.0.2:40000 to 10.0.0.1:7777" in notes(lines)[0][1]
    assert frames(lines) == [each for each in FRAMES[8:] if each[0] == "server"]


def test_foreign_traffic_is_left_out_even_if_it_talks_about_us(decode):
    web = Tcp(ports=(40001, 80)).whole([(False, b"GET /mineclawd:client_ready HTTP/1.1\r\n" * 9)])
    noise = Tcp(ports=(40002, 22)).whole([(True, random.Random(1).randbytes(50_000))])
    udp = struct.pack("!BxH4xBB10x", 0x45, 28, 64, 17) + bytes(8)
    lines = decode(pcap([*web, udp, *noise[:9], *Tcp().whole(TALK), *noise[9:]]))
    assert frames(lines) == FRAMES and not notes(lines)
    assert "No MineClawd packets" in decode.text(pcap(web + noise))


def test_ports_that_are_used_again_make_a_new_link(decode):
    first = Tcp()
    packets = [*first.open(), *first.talk(TALK), first.packet(True, flags=RST), *Tcp(first=9).whole(TALK)]
    lines = decode(pcap(packets))
    assert frames(lines) == 2 * FRAMES
    assert {each["link"] for each in lines} == {1, 2}


def login(protocol):
    return (False, b"\x10\x00" + bytes([protocol & 127 | 128, protocol >> 7]) + b"\x09localhost\x63\xdd\x02")


@pytest.mark.parametrize(
    ("port", "talk", "kind", "words"),
    [
        (25565, [login(767), (True, b"\x04\x01\x00\x00\x00"), (True, b"\xff" * 99)], "encrypted", "online"),
        (25565, [login(340)], "unreadable", "not protocol 340"),
        (25590, [(False, b"\x16\x03\x01\x02\x00" + bytes(512))], "encrypted", "bridge's port"),
        (443, [(False, b"\x16\x03\x01\x02\x00" + bytes(512))], "encrypted", "may include a link"),
        (1, [*HANDSHAKE, (True, encode(bridge.Ping(1))[:-1])], "cut", "from the server is incomplete"),
    ],
)
def test_what_cannot_be_read_is_named(decode, port, talk, kind, words):
    [(found, text)] = notes(decode(pcap(Tcp(ports=(40000, port)).whole(talk))))
    assert found == kind and words in text


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_a_file_that_is_cut_off_gives_what_it_has(decode, container):
    lines = decode(container(Tcp().whole(TALK))[:-10])
    assert frames(lines) == FRAMES and notes(lines)[-1][0] == "cut"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a capture"),
        (b'{"type":"other"}\n', "not a capture"),
        (b"\x89PNG\r\n" + bytes(99), "not a capture"),
        (b'{"type":"mineclawd-capture","version":3}\n', "version 3"),
        (pcap([])[:10], "cut off"),
        (pcap([]) + struct.pack("<IIII", 0, 0, 2**31, 0), "2,147,483,648 bytes"),
        (pcap(Tcp().open(), link_type=127), "link type 127"),
    ],
)
def test_anything_else_is_refused_with_a_sentence(decode, content, words):
    code, out, err = decode.run(content)
    assert (code, out) == (2, "") and words in err and err.count("\n") == 1


def test_holes_and_connections_are_bounded(decode, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_HELD_BYTES", 10_000)
    monkeypatch.setattr(traffic, "MAX_CONNECTIONS", 3)
    ours = Tcp()
    packets = ours.open() + ours.talk(HANDSHAKE)
    packets += [packet for port in range(50) for packet in Tcp(ports=(port, 9)).open()]
    late, *rest = ours.talk([(False, bridge.Join("Alex"), ALEX)] + 500 * [(False, bridge.Ping(1), NIL)])
    lines = decode(pcap([*packets, *rest, late], step_s=0))
    assert [kind for kind, _ in notes(lines)] == ["gap"] and len(frames(lines)) == 503


_GOOD = [pcapng(Tcp().whole(TALK[:11])), *map(sample, LOADERS)]


@given(st.sampled_from(_GOOD), st.lists(st.tuples(st.integers(0, 20_000), st.integers(0, 255)), max_size=40))
def test_damage_never_crashes_the_reader(content, changes):
    damaged = bytearray(content)
    for at, byte in changes:
        damaged[at % len(damaged)] = byte
    timeline = Timeline(full=True)
    try:
        for event in read_events(io.BufferedReader(io.BytesIO(damaged))):
            assert all(timeline.lines(event))
    except UsageError as refusal:
        assert str(refusal).endswith(".")
