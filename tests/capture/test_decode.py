"""What `decode` prints: the timeline, filters, totals and broken rules."""

import subprocess
import sys

import pytest

from mineclawd_net.conformance.rules import rules
from mineclawd_net.wire.bridge import Call, Chat, Command, Join, Ping, Result
from mineclawd_net.wire.channels import ClientReady, OpenQuestion, StreamEvent
from mineclawd_net.wire.frames import NIL, Frame
from tests.capture.pcaps import ALEX, DELTA, DONE, ERROR, HANDSHAKE, SAM, START, TALK, Tcp, pcap

CAPTURE = pcap(Tcp().whole(TALK))


def short(lines):
    return [f"{each['name']} {each['channel'].partition(':')[2]}" for each in lines]


def test_the_timeline(decode):
    lines = decode.text(CAPTURE).splitlines()
    assert "2023-11-14 22:13:20 UTC" in lines[0]
    assert lines[2].endswith("· bridge link from 10.0.0.2:40000 to 10.0.0.1:7777")
    assert lines[13].split(maxsplit=5) == [
        *("0.010", "#1", "Alex", "→", "result"),
        'id=300 status=done value=-1000 lines=["Set the time",""]',
    ]
    assert lines[14].endswith("…") and "15 packets, 2 requests in 0.0 s" in lines
    assert "昼 😀 " * 900 in decode.text(CAPTURE, "--full")


def test_captured_text_cannot_steer_the_terminal(decode):
    evil = "a\x1b[2J\x9b\u202e\r\nb"
    talk = [*HANDSHAKE, (False, Join(evil), ALEX), (True, Chat(0, "", '{"' + evil + "}"), ALEX)]
    text = decode.text(pcap(Tcp().whole([*talk, (True, Frame(NIL, evil, b"").build())])))
    assert text.replace("\n", "").isprintable() and "\nb" not in text


def test_filters(decode):
    assert short(decode(CAPTURE, "--channel", "join", "--channel", "bridge:call")) == [
        *("Alex join", "Sam join", "Alex call")
    ]
    assert len(decode(CAPTURE, "--channel", "mineclawd:*")) == 6
    assert decode(CAPTURE, "--player", "sam") == decode(CAPTURE, "--player", str(SAM)[:8])
    assert short(decode(CAPTURE, "--player", "sam", "--channel", "join")) == ["Sam join"]
    assert [each.split()[1] for each in short(decode(CAPTURE, "--request", "r1"))] == [
        *("command", "agent_stream_event", "call", "result", "agent_stream_event", "agent_stream_event")
    ]
    code, _, err = decode.run(CAPTURE, "--channel", "jion")
    assert code == 2 and "bridge:join" in err


def test_totals(decode):
    [totals] = decode(CAPTURE, "--totals")
    assert (totals["requests"], totals["packets"]["bridge:join"]) == (2, 2)
    assert totals["body_bytes"]["bridge:join"] == len(b"\4Alex\3Sam")


def test_it_reads_a_pipe():
    command = [sys.executable, "-m", "mineclawd_net", "decode", "-", "--json"]
    assert subprocess.run(command, input=CAPTURE, capture_output=True, check=True).stdout.count(b"\n") == 15


def stream(*events):
    return [(True, StreamEvent("r", *event), ALEX) for event in events]


CALL = (True, Call(1, 9, 2, "run_command"), ALEX)


@pytest.mark.parametrize(
    ("rule", "talk"),
    [
        ("F9", [(True, ClientReady(True), ALEX)]),
        ("F9", [(False, Frame(ALEX, "bridge:join", b"\x09A").build())]),
        ("F9", [(True, OpenQuestion("{"), ALEX)]),
        ("F9", [(False, b"\xff\xff\xff\x7f")]),
        ("F9", [(False, b"\x03abc")]),
        ("T2", [(False, Frame(ALEX, "bridge:join", b"\x41" + b"a" * 65).build())]),
        ("S1", stream([DELTA, "x"])),
        ("S1", stream([START], [9])),
        ("S1", stream([START], [START])),
        ("S2", stream([START], [DONE], [DELTA, "x"])),
        ("S2", stream([START], [DONE, "x"])),
        ("S2", [*stream([START]), (True, StreamEvent("next", START), ALEX)]),
        ("S3", stream([START], [ERROR, "x"], [DELTA, "x"])),
        (
            "S6",
            [
                (
                    True,
                    OpenQuestion('{"questionId":"a","question":"b","options":[' + '"c",' * 6 + '"d"]}'),
                    ALEX,
                )
            ],
        ),
        ("P5", [(False, Command(2, "", "/mclawd hi"), ALEX)]),
        ("P5", [(False, Command(2, "Server", "mclawd hi"), ALEX)]),
        ("C1", [CALL, (False, Result(1, 0), ALEX), (False, Result(1, 0), ALEX)]),
        ("C1", [CALL, (False, Result(1, 0), SAM)]),
        ("C3", [(True, Call(1, 9, 1, "run_command"), ALEX), (False, Result(1, 0), ALEX)]),
        ("C6", [(True, Call(1, 9, 2, "reload"), ALEX)]),
        ("C7", [CALL, CALL]),
    ],
)
def test_the_packet_that_breaks_a_rule_is_flagged_and_no_other(decode, rule, talk):
    capture = pcap(Tcp().whole(HANDSHAKE + talk))
    *earlier, last = decode(capture)
    assert [flag["rule"] for flag in last["flags"]] == [rule]
    assert not any(each["flags"] for each in earlier)
    assert decode(capture, "--flagged") == [last]
    text = decode.text(capture)
    assert f"! breaks {rule}: " in text and rules()[rule].text in text


def test_a_frame_inside_the_handshake_is_flagged(decode):
    [line] = decode(pcap(Tcp().whole([HANDSHAKE[0], (False, Ping(1), NIL), *HANDSHAKE[1:]])), "--flagged")
    assert (line["channel"], line["flags"][0]["rule"]) == ("bridge:ping", "H2")
