"""What a relay passes between players and the server. All of these need a test host."""

from uuid import UUID, uuid4

from mineclawd_net.conformance.case import Broken, Cases, check
from mineclawd_net.conformance.control import Host, name_of
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.relay_stage import RelayStage
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.bridge import Audience, AwaitChat, Call, Chat, ChatReply, Command, Join, Leave, Method
from mineclawd_net.wire.channels import (
    ClientGuiPref,
    ClientReady,
    Event,
    QuestionResponse,
    StreamEvent,
    SyncDynamicContent,
)
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import Message, to_json

cases = Cases()


def _chat(text: str, audience: int = Audience.PLAYER) -> Chat:
    return Chat(audience, to_json({"text": text}), text)


def _packets(peer: Peer, player: UUID) -> list[tuple[str, bytes]]:
    return [(frame.channel, frame.body) for frame in peer.frames if frame.player == player]


def _bare(*messages: Message) -> list[tuple[str, bytes]]:
    return [(message.channel, message.build()) for message in messages]


def _delivered(host: Host, player: UUID) -> list[tuple[str, bytes]]:
    try:
        return [(channel, bytes.fromhex(body)) for channel, body in host.reports("packet", player)]
    except ValueError:
        raise Broken("A `packet` report lacks a channel or a body in hex.") from None


async def _modded_player(host: Host) -> UUID:
    player = await host.join()
    await host.send(ClientReady(True), player)
    return player


async def _all_delivered(peer: Peer, host: Host, player: UUID) -> None:
    """Wait until the frames for a player have taken effect, by means of one more."""
    last = channels.SyncBroadcastTarget("ops")
    peer.send(last, player)
    await host.expect_packet(last, player)


async def _all_forwarded(peer: Peer, host: Host, player: UUID) -> None:
    """Wait until what a player has done has reached the runner, by means of one more command."""
    await host.order("type", player, "mineclawd history")
    await peer.expect(Command, player, lambda command: command.line == "mineclawd history", rule="P5")


@cases.add("P1", once=True)
async def join_and_leave(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    join = await peer.expect(Join, player)
    check(join.name == name_of(player), f"The join names {join.name!r}, not {name_of(player)!r}.")
    await host.leave(player)
    await peer.expect(Leave, player)


@cases.add("P2", once=True)
async def players_and_latest_flags_after_a_new_handshake(stage: RelayStage) -> None:
    _, host = await stage.game()
    modded, plain, gone = await _modded_player(host), await host.join(), await host.join()
    await host.send(ClientGuiPref(True), modded)
    await host.send(ClientGuiPref(False), modded)
    await host.leave(gone)
    peer = await stage.relink()
    await peer.expect(Join, plain)
    await peer.expect(ClientGuiPref, modded)
    wanted = _bare(Join(name_of(modded)), ClientReady(True), ClientGuiPref(False))
    check(_packets(peer, modded) == wanted, "Expected join, client_ready and the latest client_gui_pref.")
    check(not peer.seen(Join, gone), "A player who had left was announced.")


@cases.add("P3", once=True)
async def client_packets_untouched_and_in_order(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    sent = [
        (ClientReady.channel, b""),
        (ClientGuiPref.channel, b"\x02surplus"),
        (QuestionResponse.channel, QuestionResponse('{"questionId": "é"}').build()),
    ]
    for channel, body in sent:
        await host.order("packet", player, channel, body.hex())
    await peer.expect(QuestionResponse, player)
    check(_packets(peer, player)[1:] == sent, "The packets did not arrive as they were sent.")


@cases.add("P3", once=True)
async def client_that_forges_other_channels(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join(level=0)
    forged = (Command(4, "", "mclawd op me"), bridge.Result(1, 0), ChatReply("yes"), StreamEvent("r", 1))
    for message in forged:
        await host.send(message, player)
    await host.order("packet", player, "mineclawd:from_the_future", "00")
    await host.send(ClientReady(True), player)
    await peer.expect(ClientReady, player)
    passed = {channel for channel, _ in _packets(peer, player)} - {Join.channel, ClientReady.channel}
    check(not passed, f"The relay forwarded {', '.join(sorted(passed))}.")


@cases.add("P4", "F7")
async def server_packets_untouched_and_in_order(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player, other = await _modded_player(host), await _modded_player(host)
    sent = [
        (channels.SyncAssistiveTouch.channel, b"\x02surplus"),
        (channels.OpenConfig.channel, b""),
        *_bare(channels.OpenSessions('{"x": "世"}'), channels.OpenAssets("{}")),
        *_bare(channels.OpenQuestion("{}"), channels.OpenHistoryBook("{}")),
        *_bare(StreamEvent("r", Event.START, "{}"), StreamEvent("r", Event.DONE)),
    ]
    peer.send(ClientReady(True), player)
    for channel, body in sent:
        peer.send_body(channel, body, player)
    await _all_delivered(peer, host, player)
    delivered = _delivered(host, player)
    check(ClientReady.channel not in dict(delivered), "A packet that went the wrong way got through.", "F7")
    check(delivered == sent, "The packets did not arrive as they were sent.")
    check(not _delivered(host, other), "Another player got packets.")


@cases.add("P4")
async def placeholders_of_the_game(stage: RelayStage) -> None:
    peer, host = await stage.game()
    content = SyncDynamicContent(to_json({"enabled": False, "mark": uuid4()}))
    peer.send(content)
    await host.expect_packet(content, NIL)


@cases.add("P5", once=True)
async def commands_with_the_level_of_the_moment(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join(level=4)
    await host.order("type", player, "mclawd héllo 世界")
    await host.order("level", player, 2)
    await host.order("type", player, "mineclawd stop")
    await host.order("type", NIL, "mineclawd sessions")
    for sender, wanted in (
        (player, Command(4, "", "mclawd héllo 世界")),
        (player, Command(2, "", "mineclawd stop")),
        (NIL, Command(4, "Server", "mineclawd sessions")),
    ):
        command = await peer.expect(Command, sender)
        check(command == wanted, f"Expected {wanted}, not {command}.")


@cases.add("P6", once=True)
async def command_through_execute_as(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    await host.order("indirect", player, "mineclawd choose 2")
    await _all_forwarded(peer, host, player)
    check(not peer.seen(Command, player), "The command was forwarded.")


@cases.add("P6", once=True)
async def command_inside_a_call(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    peer.send(Call(1, 5_000, 4, Method.RUN_COMMAND, ("conformance nest mineclawd choose 2",)), player)
    await peer.expect(bridge.Result, player, rule="C1")
    await _all_forwarded(peer, host, player)
    check(not peer.seen(Command, player), "The command was forwarded.")


@cases.add("P7")
async def chat_reaches_its_audience(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player, operator, guest = await host.join(level=0), await host.join(level=4), await host.join(level=0)
    for audience in Audience:
        peer.send(_chat(audience.name, audience), player)
    for reader, wanted in ((player, ["PLAYER", "OPERATORS"]), (operator, ["OPERATORS"]), (guest, [])):
        await host.expect("chat", reader, "EVERYONE")
        shown = [" ".join(fields) for fields in host.reports("chat", reader)]
        check(shown == wanted, f"Besides the chat for everyone, a player saw {shown} and not {wanted}.")
    peer.send(_chat("CONSOLE"))
    await host.expect("chat", NIL, "CONSOLE")


@cases.add("P8")
async def awaited_chat_stays_private(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player, other = await _modded_player(host), await host.join()
    peer.send(AwaitChat(True), player)
    await _all_delivered(peer, host, player)
    await host.order("say", other, "not me")
    await host.expect("said", other, "not me")
    await host.order("say", player, "the blue one")
    await peer.expect(ChatReply, player, lambda reply: reply.text == "the blue one")
    peer.send(AwaitChat(True), player)
    peer.send(AwaitChat(False), player)
    await _all_delivered(peer, host, player)
    await host.order("say", player, "hello all")
    await host.expect("said", player, "hello all")
    check(not host.reports("said", player), "The answer reached the public chat.")


@cases.add("P9", once=True)
async def dropped_link_ends_open_streams(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player, finished = await _modded_player(host), await _modded_player(host)
    peer.send(StreamEvent("old", Event.START, "{}"), finished)
    peer.send(StreamEvent("old", Event.DONE), finished)
    peer.send(StreamEvent("open", Event.START, "{}"), player)
    peer.send(AwaitChat(True), player)
    await _all_delivered(peer, host, player)
    peer = await stage.relink()
    for each in (player, finished):
        await _all_delivered(peer, host, each)
    wanted = [("open", Event.START), ("open", Event.ERROR), ("open", Event.DONE)]
    check(_events(host, player) == wanted, "The open stream did not end with ERROR and DONE.")
    check(len(_events(host, finished)) == 2, "A stream that was over got more events.")
    await host.order("say", player, "hello all")
    await host.expect("said", player, "hello all")


def _events(host: Host, player: UUID) -> list[tuple[str, int]]:
    bodies = [body for channel, body in _delivered(host, player) if channel == StreamEvent.channel]
    try:
        return [(event.request_id, event.event) for event in map(StreamEvent.parse, bodies)]
    except ProtocolError as error:
        raise Broken(f"The player got a {error}.") from None


@cases.add("P10", once=True)
async def equal_dynamic_content_is_held_back(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await _modded_player(host)
    off, on = SyncDynamicContent('{"enabled":false}'), SyncDynamicContent('{"enabled":true}')
    for content in (off, off, on, off):
        peer.send(content, player)
    await _all_delivered(peer, host, player)
    wanted = _bare(off, on, off)
    check(_delivered(host, player) == wanted, "Of A, A, B and A, expected the player to get A, B and A.")
    peer = await stage.relink()
    peer.send(off, player)
    await _all_delivered(peer, host, player)
    check(_delivered(host, player) == wanted, "The same content was passed on after a new handshake.")
    await host.order("leave", player)
    await host.order("join", player, name_of(player), 4)
    await host.send(ClientReady(True), player)
    peer.send(off, player)
    await _all_delivered(peer, host, player)
    check(_delivered(host, player) == wanted + _bare(off), "It was held back after a new join.", "P4")


@cases.add("P11")
async def tab_completion(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    await host.order("complete", player, "mineclawd s")
    asked = await peer.expect(bridge.Suggest, player, lambda suggest: suggest.line == "mineclawd s")
    peer.send(bridge.Suggestions(asked.id, 10, ("sessions", "stop")), player)
    await host.expect("suggestions", player, 10, "sessions", "stop")


@cases.add("P11", once=True)
async def request_of_a_script(stage: RelayStage) -> None:
    peer, host = await stage.game()
    await host.order("script", "", "greet everyone")
    await peer.expect(bridge.ScriptPrompt, NIL, bridge.ScriptPrompt("", "greet everyone").__eq__)
