"""How a server treats players, and how it acts on their game."""

from uuid import UUID

from mineclawd_net.conformance.case import Broken, Cases, check
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.server_stage import ServerStage, command, expect_event, join
from mineclawd_net.practice.model import ScriptedTurn, call, say, stall
from mineclawd_net.wire import channels
from mineclawd_net.wire.bridge import (
    Call,
    Chat,
    Leave,
    Method,
    Result,
    ScriptPrompt,
    Status,
    Suggest,
    Suggestions,
)
from mineclawd_net.wire.channels import Event, OpenQuestion, QuestionResponse, StreamEvent
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import to_json
from mineclawd_net.wire.payloads import Answer, Question

DAY = "time set day"
NOTICES_DROP_S = 0.1

cases = Cases()


def execute(line: str) -> ScriptedTurn:
    return call("execute-command", command=line)


async def serve_command(peer: Peer, player: UUID, line: str) -> Call:
    """Take the call that runs `line`, and queue a good result."""
    made = await _expect_command(peer, player, line)
    peer.send(Result(made.id, Status.DONE, 1), player)
    return made


async def _expect_command(peer: Peer, player: UUID, line: str) -> Call:
    what = f"a call of `{line}` with the UUID {player}"
    return await peer.expect(Call, player, lambda each: each.arguments == (line,), what=what)


async def expect_question(peer: Peer, player: UUID) -> Question:
    try:
        return (await peer.expect(OpenQuestion, player)).payload()
    except ProtocolError as error:
        raise Broken(f"The question has {error}.", "F9") from None


def choose(peer: Peer, player: UUID, question: Question, index: int) -> None:
    answer = Answer(question.question_id, "option", index, question.options[index])
    peer.send(QuestionResponse(to_json(answer)), player)


@cases.add("P12")
async def stop_right_behind_its_prompt(stage: ServerStage) -> None:
    peer, player = await stage.game()
    command(peer, player, "mineclawd sessions new")
    stage.prompt(peer, player, stall(stage.gate()))
    command(peer, player, "mineclawd stop")
    await expect_event(peer, player, Event.DONE)
    order = [frame.channel for frame in peer.frames]
    if (sessions := channels.OpenSessions.channel) in order:
        in_order = order.index(sessions) < order.index(StreamEvent.channel)
        check(in_order, "The reply to `sessions new` came after START.")


@cases.add("P13")
async def join_forgets_the_flags(stage: ServerStage) -> None:
    peer, player = await stage.game()
    join(peer, player, has_mod=False)
    stage.prompt(peer, player, say("In plain chat."))
    await peer.expect(Chat, player, lambda chat: "In plain chat." in chat.plain, what="the answer", rule="S7")
    check(not peer.seen(StreamEvent, player), "The player got a stream.")


@cases.add("P14")
async def request_outlives_its_player(stage: ServerStage) -> None:
    peer, player = await stage.game()
    wish = stage.prompt(peer, player, stall(gate := stage.gate()) + execute(DAY))
    await stage.trial.until(lambda: wish.requests, "a request to the model")
    peer.send(Leave(), player)
    await peer.sync()
    gate.set()
    await serve_command(peer, player, DAY)
    await stage.trial.until(lambda: len(wish.requests) > 1, "a second request to the model")


@cases.add("P15")
async def completion_during_a_request(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, stall(stage.gate()))
    await expect_event(peer, player, Event.START, rule="S1")
    peer.send(Suggest(41, 4, "mineclawd st"), player)
    found = await peer.expect(Suggestions, player, lambda each: each.id == 41)
    check(0 <= found.start <= len("mineclawd st"), f"The start, {found.start}, is outside the line.")


@cases.add("P16")
async def player_below_level_two(stage: ServerStage) -> None:
    peer = await stage.link()
    for level in (0, 1):
        player = join(peer)
        wish = stage.prompt(peer, player, say("Granted."), level=level)
        await peer.expect(Chat, player, what="a refusal in chat")
        command(peer, player, "mineclawd config", level)
        await peer.expect(Chat, player, what="a second refusal in chat")
        await peer.sync()
        check(not wish.requests and not peer.seen(StreamEvent, player), f"Level {level} started a request.")
        check(not peer.seen(channels.OpenConfig, player), f"Level {level} was shown the settings.")


@cases.add("P17")
async def script_acts_as_the_console_at_level_two(stage: ServerStage) -> None:
    peer = await stage.link()
    wish = stage.wish(execute(DAY))
    peer.send(ScriptPrompt("", wish.text))
    made = await serve_command(peer, NIL, DAY)
    check(made.level == 2, f"The call has level {made.level}.")
    await stage.trial.until(lambda: len(wish.requests) > 1, "a second request to the model")


@cases.add("P18")
async def new_stream_after_a_dropped_link(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, say("So far\n") + stall(gate := stage.gate()) + say("so good"))
    old = await expect_event(peer, player, Event.DELTA, "So far", rule="S1")
    await stage.hang_up()
    await stage.trial.pause(NOTICES_DROP_S)
    peer = await stage.link()
    join(peer, player)
    new = await expect_event(peer, player, Event.START)
    check(new.request_id != old.request_id, "The new stream has the old request ID.")
    gate.set()
    await expect_event(peer, player, Event.DONE)
    text = "".join(each.text for each in peer.seen(StreamEvent, player) if each.event == Event.DELTA)
    check(text.split() == ["So", "far", "so", "good"], f"The new stream's text is {text!r}.")


@cases.add("P19")
async def client_ready_is_answered(stage: ServerStage) -> None:
    peer, player = await stage.game()
    for kind in (channels.SyncBroadcastTarget, channels.SyncAssistiveTouch, channels.SyncDynamicContent):
        await peer.expect(kind, player)


@cases.add("C6")
async def tools_whose_methods_are_not_offered(stage: ServerStage) -> None:
    peer, player = await stage.game()
    wish = stage.prompt(peer, player, call("list_mods"), call("list_commands"), call("sync-command-tree"))

    def fail_any_call() -> bool:
        # The server may try to do the work with commands.
        for made in peer.seen(Call, player):
            peer.unread.remove((player, made))
            peer.send(Result(made.id, Status.FAILED), player)
        return len(wish.requests) > 3

    await stage.trial.until(fail_any_call, "the three tools to end")
    await expect_event(peer, player, Event.DONE, rule="S2")


@cases.add("C7")
async def call_is_not_repeated_after_a_dropped_link(stage: ServerStage) -> None:
    peer, player = await stage.game()
    wish = stage.prompt(peer, player, execute("give @s diamond"))
    await _expect_command(peer, player, "give @s diamond")
    await stage.hang_up()
    peer = await stage.link()
    join(peer, player)

    def repeated() -> bool:
        return any(made.method == Method.RUN_COMMAND for made in peer.seen(Call, player))

    await stage.trial.until(lambda: len(wish.requests) > 1 or repeated(), "the model to be told")
    await peer.sync()
    check(not repeated(), "The call was sent again.")


@cases.add("C8")
async def gameplay_command_at_level_two(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, execute(DAY))
    made = await serve_command(peer, player, DAY)
    check(made.level == 2, f"The call has level {made.level}.")
    await expect_event(peer, player, Event.DONE, rule="S2")


@cases.add("C9")
async def results_in_reverse_order(stage: ServerStage) -> None:
    peer = await stage.link()
    wishes = {player: stage.prompt(peer, player, execute(DAY)) for player in (join(peer), join(peer))}
    calls = [(player, await _expect_command(peer, player, DAY)) for player in wishes]
    for player, made in reversed(calls):
        peer.send(Result(made.id, Status.DONE, 0, (f"Output for {player}",)), player)
    for player, wish in wishes.items():
        await expect_event(peer, player, Event.DONE)
        check(wish.was_told(f"Output for {player}"), "The model was not given the output of its own call.")


@cases.add("C10")
async def other_command_needs_a_yes(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, execute("op Mallory"), execute("op Alex"), level=3)
    for index in (0, 1):
        await stage.trial.until(
            lambda: [*peer.seen(OpenQuestion, player), *peer.seen(Call, player)], "a question"
        )
        check(not peer.seen(Call, player), "The command was called without a yes.")
        question = await expect_question(peer, player)
        wanted = ("No", "Yes", "Yes for this session")
        in_order = len(question.options) >= 3 and all(
            map(str.startswith, question.options, wanted, strict=False)
        )
        check(in_order, f"The options are {question.options}.")
        choose(peer, player, question, index)
    made = await serve_command(peer, player, "op Alex")
    check(made.level == 3, f"The call has level {made.level}, and the asker has 3.")
    await expect_event(peer, player, Event.DONE, rule="S2")
