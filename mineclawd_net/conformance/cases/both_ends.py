"""The rules for types, frames and timers, which bind a server and a relay alike."""

from uuid import uuid4

import trio

from mineclawd_net.conformance.case import Broken, Cases, Pace, check
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.stage import Stage
from mineclawd_net.link.connection import GIVE_UP_AFTER_S, PING_AFTER_S
from mineclawd_net.link.handshake import HANDSHAKE_WITHIN_S
from mineclawd_net.wire import channels
from mineclawd_net.wire.bridge import Ping, Pong
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.fields import Str, VarInt
from mineclawd_net.wire.frames import MAX_FRAME_BYTES, MAX_HANDSHAKE_FRAME_BYTES, NIL, Frame, encode

TIMER_SLACK_S = 3
SETTLE_S = 0.1
"""Time for an end that reads bodies on another thread than pings."""
EMOJI = "\U0001f600"

cases = Cases()
_any_text = Str(1_000).build


def _padded(channel: str, body: bytes, length: int) -> bytes:
    return Frame(NIL, channel, body + bytes(length - len(Frame(NIL, channel, body).content()))).build()


async def _expect_pong(peer: Peer, token: int) -> None:
    await peer.expect(Pong, NIL, lambda pong: pong.token == token, what=f"a pong with the token {token}")


async def _survives(stage: Stage, peer: Peer) -> None:
    await peer.sync()
    await stage.trial.pause(SETTLE_S)
    await peer.sync()


async def _refuses(stage: Stage, data: bytes, code: Code = Code.MALFORMED) -> None:
    peer = await stage.link()
    peer.send_bytes(data)
    await peer.expect_refusal(code)


@cases.add("L1", "F9")
async def ping_gets_its_token_back(stage: Stage) -> None:
    peer = await stage.link()
    peer.send(Ping(300))
    await _expect_pong(peer, 300)


@cases.add("T1")
async def negative_and_padded_varints(stage: Stage) -> None:
    peer = await stage.link()
    for token in (0, 2**31 - 1, -1, -(2**31)):
        peer.send(Ping(token))
        await _expect_pong(peer, token)
    peer.send_body(Ping.channel, bytes.fromhex("8580808000"))
    await _expect_pong(peer, 5)


@cases.add("T1", "F4", once=True)
async def varint_of_six_bytes(stage: Stage) -> None:
    await _refuses(stage, Frame(NIL, Ping.channel, bytes.fromhex("808080808000")).build())


@cases.add("T2")
async def strings_at_their_limit(stage: Stage) -> None:
    peer = await stage.link()
    for name in ("世" * 64, EMOJI * 32):
        stage.send_name(peer, _any_text(name), uuid4())
    await _survives(stage, peer)


@cases.add("T2", "F4", once=True)
async def string_of_few_characters_but_too_many_units(stage: Stage) -> None:
    peer = await stage.link()
    stage.send_name(peer, _any_text(EMOJI * 32 + "a"), uuid4())
    await peer.expect_refusal(Code.MALFORMED)


@cases.add("T3")
async def invalid_utf8(stage: Stage) -> None:
    peer = await stage.link()
    stage.send_name(peer, b"\x06a\xff\xed\xa0\xbdb", uuid4())
    await _survives(stage, peer)


@cases.add("F1", "H10")
async def handshake_and_a_run_of_frames(stage: Stage) -> None:
    peer, step = await stage.open()
    peer.send(step)
    try:
        await stage.finish_handshake(peer, step)
    except Broken as broken:
        # A handshake that fails in every framing fails its own cases too.
        raise Broken(str(broken), "H10" if broken.rule == "H10" else "F1") from None
    for token in range(10):
        peer.send_bytes(_padded(Ping.channel, VarInt.build(token), 120 + token))
    for token in range(10):
        await _expect_pong(peer, token)


@cases.add("F2", once=True)
async def longest_frame_of_the_handshake(stage: Stage) -> None:
    peer, step = await stage.open()
    peer.send_bytes(_padded(step.channel, step.build(), MAX_HANDSHAKE_FRAME_BYTES))
    await stage.finish_handshake(peer, step)


@cases.add("F2")
async def longest_frame(stage: Stage) -> None:
    peer = await stage.link()
    peer.send_bytes(_padded("conformance:filler", b"", MAX_FRAME_BYTES))
    await peer.sync()


@cases.add("F3", once=True)
async def length_over_the_limit_of_the_handshake(stage: Stage) -> None:
    peer, _ = await stage.open()
    peer.send_bytes(VarInt.build(MAX_HANDSHAKE_FRAME_BYTES + 1))
    await peer.expect_refusal(Code.TOO_LARGE)


@cases.add("F3", once=True)
async def length_over_the_limit(stage: Stage) -> None:
    await _refuses(stage, VarInt.build(MAX_FRAME_BYTES + 1), Code.TOO_LARGE)


@cases.add("F4", once=True)
async def frame_too_short_for_its_header(stage: Stage) -> None:
    await _refuses(stage, b"\x08" + bytes(8))


@cases.add("F4", once=True)
async def channel_name_too_long(stage: Stage) -> None:
    header = NIL.bytes + _any_text("c" * 129)
    await _refuses(stage, VarInt.build(len(header)) + header)


@cases.add("F4", once=True)
async def bridge_body_cut_short(stage: Stage) -> None:
    await _refuses(stage, Frame(NIL, Ping.channel, b"").build())


@cases.add("F5")
async def unknown_channels(stage: Stage) -> None:
    peer = await stage.link()
    for channel in ("bridge:from_the_future", "mineclawd:from_the_future", "other:thing"):
        peer.send_body(channel, b"\xff\x00")
    await _survives(stage, peer)


@cases.add("F6")
async def surplus_bytes(stage: Stage) -> None:
    peer = await stage.link()
    peer.send_body(Ping.channel, b"\x07more")
    await _expect_pong(peer, 7)


@cases.add("F7")
async def bad_and_wrong_way_packets(stage: Stage) -> None:
    peer = await stage.link()
    for kind in channels.MESSAGES:
        peer.send_body(kind.channel, b"\x7fcut", uuid4())
    await _survives(stage, peer)


@cases.add("H8", once=True)
async def ping_during_the_handshake(stage: Stage) -> None:
    peer, _ = await stage.open()
    peer.send(Ping(1))
    await peer.expect_refusal(Code.MALFORMED)


@cases.add("H8", once=True)
async def unknown_channel_during_the_handshake(stage: Stage) -> None:
    peer, _ = await stage.open()
    peer.send_body("other:thing", b"")
    await peer.expect_refusal(Code.MALFORMED)


@cases.add("L2", "L3", pace=Pace.SLOW)
async def silence(stage: Stage) -> None:
    peer = await stage.link()
    await peer.sync()
    peer.answers_pings = False
    await peer.expect(Ping, seconds=PING_AFTER_S + TIMER_SLACK_S)
    await peer.expect_close("L3", peer.last_sent_at + GIVE_UP_AFTER_S + TIMER_SLACK_S - trio.current_time())
    silent_s = trio.current_time() - peer.last_sent_at
    check(silent_s > GIVE_UP_AFTER_S - TIMER_SLACK_S, f"The link ended after only {silent_s:.0f} s.", "L3")


@cases.add("H9", pace=Pace.SLOW)
async def handshake_that_drips(stage: Stage) -> None:
    peer, step = await stage.open()
    # A byte each second keeps a timer from firing if it is one for each read.
    for byte in encode(step)[: HANDSHAKE_WITHIN_S + TIMER_SLACK_S]:
        peer.send_bytes(bytes([byte]))
        if await stage.trial.wait(lambda: peer.closed, 1):
            return
    raise Broken(f"The connection was still open after {HANDSHAKE_WITHIN_S + TIMER_SLACK_S} s.")
