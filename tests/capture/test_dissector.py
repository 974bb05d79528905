"""The Wireshark dissector, run by tshark."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from construct import Bytes

from mineclawd_net.capture.dissector import lua
from mineclawd_net.wire.fields import U8, Bool, ListOf, Pair, Str, Trailing, VarInt
from mineclawd_net.wire.frames import MESSAGES, Frame
from mineclawd_net.wire.message import Sender, fields_of
from tests.capture.pcaps import ALEX, HANDSHAKE, TALK, Tcp, pcap
from tests.support.programs import require

SCRIPT = Path(__file__).parents[2] / "tools" / "wireshark" / "mineclawd.lua"


def tshark(path, *options):
    command = [require("tshark"), "-n", "-X", f"lua_script:{SCRIPT}", "-r", path, *options]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    assert "Lua" not in done.stderr and "Lua Error" not in done.stdout
    return done.stdout


def example(field):
    match field:
        case Str():
            return "a é 😀"
        case Bytes():
            return bytes(range(field.length))
        case ListOf():
            return (example(field.subcon),) * 2
        case Pair():
            return example(field.key), example(field.value)
        case Trailing():
            return example(field.subcon)
    return {VarInt: -300, U8: 3, Bool: True}[field]


def flat(value):
    if isinstance(value, list):
        return [each for item in value for each in flat(item)]
    return [] if value is None else [str(int(value) if isinstance(value, bool) else value)]


def shown(field):
    """Newer versions of tshark spell a Bool as a word, and all put colons between bytes."""
    value = field.get("show")
    if field.get("name").endswith((".body", ".nonce", ".proof")):
        return value.replace(":", "")
    return {"True": "1", "False": "0"}.get(value, value)


def test_the_committed_dissector_is_current():
    assert SCRIPT.read_text(encoding="utf-8") == lua(), (
        "run: python -m mineclawd_net.capture.dissector > tools/wireshark/mineclawd.lua"
    )


@pytest.mark.parametrize(("port", "size"), [(25590, 7), (41234, 1400), (25590, None)])
def test_tshark_reads_every_channel_as_decode_does(decode, port, size):
    every = [
        (kind.sender is Sender.SERVER, kind(*map(example, fields_of(kind).values())), ALEX)
        for kind in MESSAGES.values()
    ]
    talk = TALK + every
    if size is None:
        frames = [(side, Frame(player, each.channel, each.build()).build()) for side, each, player in talk]
        talk = [(end, b"".join(frame for side, frame in frames if side == end)) for end in (True, False)]
    ours = decode(pcap(Tcp(ports=(50000, port)).whole(talk, size or 1000)))
    theirs = ElementTree.fromstring(tshark(decode.path, "-T", "pdml")).findall(".//proto[@name='mineclawd']")
    assert len(ours) == len(theirs) == len(TALK) + len(MESSAGES)
    for packet, frame in zip(ours, theirs, strict=True):
        _, player, channel, *values = map(shown, frame.iter("field"))
        assert (player, channel) == (packet["player"], packet["channel"])
        assert values == flat([packet["body"] or None, *packet["fields"].values()])


def test_fields_can_be_filtered_and_bad_frames_are_marked(tmp_path):
    bad = [Frame(ALEX, "bridge:join", body).build() for body in (b"\x09A", b"\x41" + b"a" * 65)]
    path = tmp_path / "talk.pcap"
    path.write_bytes(pcap(Tcp().whole(HANDSHAKE + TALK[3:] + [(False, frame) for frame in bad])))
    wanted = f'mineclawd.player == {ALEX} && mineclawd.call.arguments contains "day"'
    assert "MineClawd 115 bridge:call 300 30000 2 run_command time set day" in tshark(path, "-Y", wanted)
    assert tshark(path, "-Y", "mineclawd.malformed").count("bridge:join") == 2
