"""What vectors cannot show: limits when sending, directions, lenient JSON, facts and refused handshakes."""

import pytest
from msgspec.structs import replace

from mineclawd_net.wire.bridge import Challenge, Chat, Join, Ping, Result, Welcome
from mineclawd_net.wire.channels import TEXT_UNITS, ClientReady, QuestionResponse, StreamEvent
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.frames import MAX_FRAME_BYTES, NIL, Frame, encode
from mineclawd_net.wire.handshake import check_welcome, make_challenge, make_hello, make_welcome
from mineclawd_net.wire.message import Sender, to_json
from mineclawd_net.wire.payloads import AssetEntry
from tests.wire.feeding import decode

SECRET = "5e" * 32


def code_of(action, *arguments):
    with pytest.raises(ProtocolError) as refusal:
        action(*arguments)
    return refusal.value.code


@pytest.mark.parametrize(
    "message",
    [
        Join("😀" * 32 + "a"),
        StreamEvent("r", 1, "a" * (TEXT_UNITS + 1)),
        Result(1, 0, 0, ("a" * 30_000,) * 70),
    ],
    ids=["units", "text", "frame"],
)
def test_nothing_over_a_limit_is_sent(message):
    assert code_of(encode, message) == Code.TOO_LARGE


def test_the_longest_frame_is_sent_and_read():
    frame = Frame(NIL, "a:b", bytes(MAX_FRAME_BYTES - 20))
    assert decode([frame.build()]) == ([frame], 0)
    assert code_of(replace(frame, body=frame.body + b"x").build) == Code.TOO_LARGE


def test_a_lone_surrogate_is_written_as_java_writes_it():
    assert Join("a\ud83d").build() == b"\x02a?"


def test_an_error_names_the_channel_and_the_field():
    with pytest.raises(ProtocolError, match="bridge:chat body: plain"):
        Chat.parse(b"\x00\x02{}")


def test_a_message_may_go_only_its_own_way():
    ready, ping = Frame(NIL, ClientReady.channel, b""), Frame(NIL, Ping.channel, b"\x01")
    assert ready.message(Sender.RELAY) == ClientReady(None)
    assert code_of(ready.message, Sender.SERVER) == Code.MALFORMED
    assert ping.message(Sender.RELAY) == ping.message(Sender.SERVER) == Ping(1)
    assert Frame(NIL, "bridge:new", b"").message(Sender.RELAY) is None


@pytest.mark.parametrize(
    ("word", "kind"),
    [(" Option", "option"), ("optıon", "option"), ("other", "other"), ("x", "skip"), (None, "skip")],
)
def test_the_kind_of_an_answer(word, kind):
    assert QuestionResponse(to_json({"questionId": "q", "type": word, "new": 1})).payload().kind == kind


@pytest.mark.parametrize("text", ["", "[]", "{", '{"questionId":"q","x":' + "[" * 30_000], ids=len)
def test_json_that_is_no_answer(text):
    assert code_of(QuestionResponse(text).payload) == Code.MALFORMED


def test_values_that_are_not_set_are_left_out_rather_than_null():
    assert "entityX" not in to_json(AssetEntry("rex"))


def test_facts_that_are_unknown_or_unreadable_are_ignored():
    pairs = [("dedicated", " FALSE"), ("placeholders", "maybe"), ("new", "x"), ("loader", "fabric\n0.16")]
    assert Facts.read(pairs) == Facts(dedicated=False, loader="fabric 0.16")


def test_refused_handshakes():
    challenge = make_challenge()
    hello = make_hello(challenge, "game", SECRET, {}, ())
    assert code_of(make_welcome, challenge, hello, "00" * 32) == Code.AUTH_FAILED
    assert code_of(make_welcome, make_challenge(), hello, SECRET) == Code.AUTH_FAILED
    assert (
        code_of(make_welcome, challenge, make_hello(challenge, "none", "", {}, ()), None) == Code.AUTH_FAILED
    )
    assert code_of(make_welcome, challenge, replace(hello, version=2), SECRET) == Code.UNSUPPORTED_VERSION
    assert code_of(check_welcome, challenge, hello, Welcome(hello.proof), SECRET) == Code.AUTH_FAILED
    assert (
        code_of(make_hello, Challenge(0, challenge.nonce), "game", SECRET, {}, ()) == Code.UNSUPPORTED_VERSION
    )
