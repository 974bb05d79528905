"""How a server is found, whom it lets in, and how it keeps links apart."""

import os
import re
import stat

from msgspec.structs import replace

from mineclawd_net.conformance.case import Cases, NotRun, Pace, check
from mineclawd_net.conformance.server_stage import ServerStage, command, expect_event
from mineclawd_net.practice.model import say
from mineclawd_net.wire.bridge import Chat, Hello, Result, Status
from mineclawd_net.wire.channels import ClientReady, Event, QuestionResponse, StreamEvent
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.handshake import make_hello, proof
from mineclawd_net.wire.message import Sender, to_json
from mineclawd_net.wire.payloads import Answer

_HAS_MODES = os.name == "posix"
_KEYS = {
    "host": r"\S+",
    "port": r"\d+",
    "game": r".+",
    "secret": r"[0-9a-fA-F]{64}",
    "placeholders": "auto|enabled|disabled",
}

cases = Cases()


def _mode(stage: ServerStage) -> int:
    return stat.S_IMODE(stage.program.bridge_file.stat().st_mode)


@cases.add("D1", pace=Pace.ALONE)
async def file_is_whole_when_it_appears(stage: ServerStage) -> None:
    for key, pattern in _KEYS.items():
        check(re.fullmatch(pattern, stage.server.properties.get(key, "")), f"`{key}` is missing or wrong.")
    await stage.open()


@cases.add("D2", pace=Pace.ALONE)
async def file_is_private(stage: ServerStage) -> None:
    if not _HAS_MODES:
        raise NotRun("Files have no modes on this system.")
    check(_mode(stage) == 0o600, f"The mode is {_mode(stage):04o}.")


@cases.add("D3", pace=Pace.ALONE)
async def restart_keeps_game_secret_and_mode(stage: ServerStage) -> None:
    before = stage.server.properties
    stage.program.bridge_file.chmod(0o640)
    await stage.server.start()
    for key in ("game", "secret"):
        check(stage.server.properties.get(key) == before.get(key), f"`{key}` has changed.")
    check(not _HAS_MODES or _mode(stage) == 0o640, f"The mode 0640 has become {_mode(stage):04o}.")


@cases.add("H1", once=True)
async def challenge_with_a_new_nonce(stage: ServerStage) -> None:
    await stage.open()
    earlier = stage.challenge
    await stage.open()
    check(stage.challenge.nonce != earlier.nonce, "Two challenges had the same nonce.")


@cases.add("H3")
async def unknown_facts_and_methods(stage: ServerStage) -> None:
    peer = await stage.link({"from_the_future": "世界", "minecraft": "1.21.1"}, ["from_the_future"])
    await peer.sync()


@cases.add("H4")
async def proof_made_with_another_secret(stage: ServerStage) -> None:
    peer, hello = await stage.open()
    peer.send(make_hello(stage.challenge, hello.game, "0" * 64, {}, ()))
    await peer.expect_refusal(Code.AUTH_FAILED)


@cases.add("H4")
async def proof_in_the_servers_role(stage: ServerStage) -> None:
    peer, hello = await stage.open()
    wrong = proof(stage.secret, Sender.SERVER, stage.challenge.nonce, hello.nonce, hello.game)
    peer.send(replace(hello, proof=wrong))
    await peer.expect_refusal(Code.AUTH_FAILED)


@cases.add("H4")
async def unknown_game(stage: ServerStage) -> None:
    for secret in (stage.secret, ""):
        peer, _ = await stage.open()
        peer.send(make_hello(stage.challenge, "no such game", secret, {}, ()))
        await peer.expect_refusal(Code.AUTH_FAILED)


@cases.add("H6")
async def version_above_the_highest(stage: ServerStage) -> None:
    peer, hello = await stage.open()
    peer.send(replace(hello, version=min(stage.challenge.highest_version + 1, 2**31 - 1)))
    await peer.expect_refusal(Code.UNSUPPORTED_VERSION)


@cases.add("H8")
async def command_in_the_place_of_the_hello(stage: ServerStage) -> None:
    peer, _ = await stage.open()
    command(peer, NIL, "mineclawd sessions")
    await peer.expect_refusal(Code.MALFORMED)


@cases.add("F4")
async def hello_cut_short(stage: ServerStage) -> None:
    peer, hello = await stage.open()
    peer.send_body(Hello.channel, hello.build()[:-1])
    await peer.expect_refusal(Code.MALFORMED)


@cases.add("F8")
async def answers_to_nothing(stage: ServerStage) -> None:
    peer, player = await stage.game()
    peer.send(Result(987_654, Status.DONE), player)
    peer.send(QuestionResponse(to_json(Answer("00000000", "option", 0, ""))), player)
    stage.prompt(peer, player, say("Still here."))
    await expect_event(peer, player, Event.DONE)


@cases.add("F7")
async def bad_packets_of_a_player_who_is_online(stage: ServerStage) -> None:
    peer, player = await stage.game()
    for json in ("", "{", "[]", '{"questionId":1,"optionIndex":"x"}', "[" * 10_000):
        peer.send(QuestionResponse(json), player)
    peer.send_body(QuestionResponse.channel, b"", player)
    stage.prompt(peer, player, say("Still here."))
    await expect_event(peer, player, Event.DONE)


@cases.add("L4")
async def game_link_replaces_but_terminal_does_not(stage: ServerStage) -> None:
    old = await stage.link()
    terminal = await stage.link(methods=["list_mods"])
    await terminal.sync()
    await old.sync()
    new = await stage.link()
    await old.expect_refusal(Code.REPLACED)
    await new.sync()
    await terminal.sync()


@cases.add("L7", "L8")
async def terminal_gets_its_own_replies(stage: ServerStage) -> None:
    game, other, terminal = await stage.link(), await stage.link(methods=()), await stage.link(methods=())
    for each in (other, terminal):
        each.send(ClientReady(True))
    stage.prompt(terminal, NIL, say("For the terminal."))
    await expect_event(terminal, NIL, Event.DONE, rule="L8")
    for each in (game, other):
        await each.sync()
        answered = any("For the terminal" in chat.plain for chat in each.seen(Chat))
        check(not answered and not each.seen(StreamEvent), "Another link got the reply.")
