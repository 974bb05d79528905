"""The stream of a request, from START to DONE."""

from uuid import UUID

import trio

from mineclawd_net.conformance.case import Broken, Cases, check
from mineclawd_net.conformance.cases.server_players import (
    DAY,
    choose,
    execute,
    expect_question,
    serve_command,
)
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.server_stage import API_KEY, ServerStage, command, expect_event
from mineclawd_net.practice.model import call, fail, say, stall
from mineclawd_net.wire.bridge import Chat, Receipt
from mineclawd_net.wire.channels import TEXT_UNITS, Event, StreamEvent
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.message import from_json
from mineclawd_net.wire.payloads import Start, ToolStatus

STRAGGLERS_S = 0.15
EMOJI = "\U0001f600"

cases = Cases()


def _json[Payload](event: StreamEvent, kind: type[Payload]) -> Payload:
    try:
        return from_json(event.text, kind)
    except ProtocolError as error:
        raise Broken(f"{Event(event.event).name} has {error}.") from None


async def _rest_of_text(peer: Peer, player: UUID) -> str:
    await expect_event(peer, player, Event.DONE, rule="S2")
    return "".join(each.text for each in peer.seen(StreamEvent, player) if each.event == Event.DELTA)


@cases.add("S1")
async def start_then_text_as_it_comes(stage: ServerStage) -> None:
    peer, player = await stage.game()
    wish = stage.wish(say("First\n") + stall(gate := stage.gate()) + say("then ", "世界 ", EMOJI))
    command(peer, player, f"mineclawd prompt {wish.text}")
    start = _json(await expect_event(peer, player, Event.START), Start)
    check(start.request == wish.text and start.session_id, f"START holds {start}.")
    await expect_event(peer, player, Event.DELTA, "First")
    gate.set()
    text = await _rest_of_text(peer, player)
    check(text.strip() == f"then 世界 {EMOJI}", f"The rest of the text is {text!r}.")


@cases.add("S2")
async def one_done_and_nothing_after(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, say("One", " two"))
    await expect_event(peer, player, Event.DONE)
    command(peer, player, "mineclawd stop")
    await stage.trial.pause(STRAGGLERS_S)


@cases.add("S3")
async def model_that_fails(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, *[fail(400, "The model is out of order.")] * 5)
    await expect_event(peer, player, Event.DONE)
    check(Event.ERROR in (each.event for each in peer.seen(StreamEvent, player)), "No ERROR came first.")


async def _status_of_a_tool(stage: ServerStage, **facts: str) -> tuple[StreamEvent, StreamEvent]:
    peer, player = await stage.game(**facts)
    stage.prompt(peer, player, execute(DAY))
    status = await expect_event(peer, player, Event.TOOL_STATUS)
    await serve_command(peer, player, DAY)
    clear = await expect_event(peer, player, Event.TOOL_STATUS_CLEAR)
    await expect_event(peer, player, Event.DONE, rule="S2")
    return status, clear


@cases.add("S4")
async def tool_status_by_name(stage: ServerStage) -> None:
    status, clear = await _status_of_a_tool(stage)
    check(status.text == "execute-command", f"TOOL_STATUS holds {status.text!r}.")
    check(not clear.text, f"TOOL_STATUS_CLEAR holds {clear.text!r}.")


@cases.add("S4")
async def tool_status_as_json(stage: ServerStage) -> None:
    status, clear = await _status_of_a_tool(stage, tool_status="json")
    check(_json(status, ToolStatus).short.strip(), "TOOL_STATUS has no `short`.")
    if clear.text:
        _json(clear, ToolStatus)


@cases.add("S5")
async def stop_hangs_up_on_the_model(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, say("Thinking\n") + stall(stage.gate()))
    await expect_event(peer, player, Event.DELTA, rule="S1")
    stage.server.model.server.hung_up = hung_up = trio.Event()
    command(peer, player, "mineclawd stop")
    await expect_event(peer, player, Event.DONE)
    await stage.trial.until(hung_up.is_set, "the connection to the model to close")


@cases.add("S6")
async def question_and_answer(stage: ServerStage) -> None:
    peer, player = await stage.game()
    woods = ("Oak", "Birch", "Spruce", "Acacia", "Cherry")
    wish = stage.prompt(peer, player, call("ask-user-question", question="Which wood?", options=woods))
    question = await expect_question(peer, player)
    check(question.options[:5] == woods and len(question.options) <= 6, f"It offers {question.options}.")
    check("Which wood?" in question.question, f"The question is {question.question!r}.")
    choose(peer, player, question, 2)
    await expect_event(peer, player, Event.DONE)
    check(wish.was_told("Spruce"), "The model was not given the answer.")


@cases.add("S7")
async def answer_in_chat_too(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, say("It is ", "done."))
    await peer.expect(Chat, player, lambda chat: "It is done." in chat.plain, what="the answer in chat")


@cases.add("S8")
async def next_prompt_right_after_done(stage: ServerStage) -> None:
    peer, player = await stage.game()
    for _ in range(3):
        wish = stage.prompt(peer, player, say("Next."))
        await expect_event(peer, player, Event.START, wish.text)
        await expect_event(peer, player, Event.DONE, rule="S2")


@cases.add("S9")
async def key_stays_out_of_settings_and_errors(stage: ServerStage) -> None:
    peer, player = await stage.game()
    command(peer, player, "mineclawd config")
    command(peer, player, "mineclawd config api-key")
    stage.prompt(peer, player, *[fail(400, f"Something is wrong with {API_KEY}.")] * 5)
    await expect_event(peer, player, Event.DONE, rule="S3")
    await peer.sync()


@cases.add("T4", once=True)
async def text_too_long_for_one_event(stage: ServerStage) -> None:
    peer, player = await stage.game()
    stage.prompt(peer, player, say("a" + EMOJI * TEXT_UNITS))
    text = await _rest_of_text(peer, player)
    check(not {"?", "\ufffd"} & set(text), "A cut fell inside a character.")
    check(text.count(EMOJI) == TEXT_UNITS or "…" in text, "Text was lost, with no mark of a cut.")
    await peer.sync()


@cases.add("X1", once=True)
async def markdown_as_written(stage: ServerStage) -> None:
    peer, player = await stage.game(markup="markdown")
    stage.prompt(peer, player, say("*one* & `two`\x1b"))
    text = await _rest_of_text(peer, player)
    check(text.strip() == "*one* & `two`", f"The text is {text!r}.")


@cases.add("X2", once=True)
async def receipts_for_commands(stage: ServerStage) -> None:
    peer, player = await stage.game(receipts="true")
    for level, accepted in ((0, False), (4, True)):
        stage.prompt(peer, player, stall(stage.gate()), level=level)
        receipt = await peer.expect(Receipt, player)
        check(receipt.accepted == accepted, f"At level {level}, the receipt says {receipt.accepted}.")
