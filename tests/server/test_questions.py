import json

import pytest

from mineclawd_net.practice.model import call, say
from mineclawd_net.wire.bridge import AwaitChat, Chat, ChatReply
from mineclawd_net.wire.channels import Event, OpenQuestion, QuestionResponse
from tests.support.rig import playing

SCRIPT = [call("ask-user-question", question="Which wood?", options=["Oak", "Birch"]), say("Right.")]


def response(question, **fields):
    return QuestionResponse(json.dumps({"questionId": question.question_id, **fields}))


@pytest.mark.parametrize(
    ("fields", "result"),
    [
        ({"type": "option", "optionIndex": 1, "value": "ignored"}, "User selected option 2: Birch"),
        ({"type": " OPTıON ", "optionIndex": 0}, "User selected option 1: Oak"),
        ({"type": "other", "optionIndex": -1, "value": "Cherry"}, "User provided custom response: Cherry"),
        ({"type": "other", "value": " "}, "SKIPPED: "),
        ({"type": "skıp"}, "SKIPPED: "),
        ({}, "SKIPPED: "),
    ],
)
async def test_an_answer_from_the_overlay_reaches_the_model(tmp_path, fields, result):
    async with playing(tmp_path, SCRIPT) as rig:
        rig.steve.type("mclawd a hut")
        question = await rig.steve.question()
        assert (question.options, question.expires_at_epoch_millis) == (("Oak", "Birch", "Other"), 0)
        rig.steve.send(response(question, **fields))
        assert not (await rig.steve.until(Event.DONE)).of(OpenQuestion)
    assert rig.results()[0].startswith(result)


async def test_senseless_answers_leave_the_question_open(tmp_path):
    async with playing(tmp_path, SCRIPT) as rig:
        eve = await rig.relay.join("Eve")
        rig.steve.type("mclawd a hut")
        question = await rig.steve.question()
        eve.answer(question, 0)
        assert not (await eve.run("mineclawd choose 1")).accepted
        for message in (
            QuestionResponse("{"),
            QuestionResponse('{"questionId": "00000000", "type": "skip"}'),
            *(response(question, type="option", optionIndex=index) for index in (-1, 3, None)),
            ChatReply("not awaited"),
        ):
            rig.steve.send(message)
        for line in ("choose 4", "choose cancel", "choose 1 00000000"):
            assert not (await rig.steve.run(f"mineclawd {line}")).accepted
        rig.steve.answer(question, 1)
        await rig.steve.until(Event.DONE)
    assert rig.results() == ["User selected option 2: Birch"]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ([" Oak\nlog ", "", "\x01", "oak LOG", "Birch"], ["Oak log", "Birch"]),
        (["Other...", "SKIP", "其他", "Custom text", "Other side"], ["Other side"]),
        (["", "a", "A", *"bcdefg"], [*"abcde"]),
        (["😀" * 99], ["😀" * 79 + "…"]),
    ],
)
async def test_options_are_cleaned(tmp_path, options, shown):
    async with playing(tmp_path, [call("ask-user-question", question="?", options=options)]) as rig:
        rig.steve.type("mclawd a hut")
        assert (await rig.steve.question()).options == (*shown, "Other")


async def test_silence_is_a_skip_after_a_minute(tmp_path, mock_clock):
    async with playing(tmp_path, SCRIPT) as rig:
        rig.steve.type("mclawd a hut")
        await rig.steve.question()
        for _ in range(6):
            mock_clock.jump(10)
            assert "Which wood?" in (await rig.steve.run("mineclawd choose")).chat
        mock_clock.jump(3)
        mock_clock.rate = 1
        await rig.steve.until(Event.DONE)
    assert rig.results()[0].startswith("SKIPPED: The player did not answer within 60 s.")


async def test_a_stop_withdraws_the_question(tmp_path):
    async with playing(tmp_path, SCRIPT) as rig:
        rig.steve.type("mclawd a hut")
        await rig.steve.question()
        [withdrawal] = (await rig.steve.run("mineclawd stop")).of(OpenQuestion)
    assert withdrawal.payload().expires_at_epoch_millis == 1


async def test_without_the_mod_a_click_answers(tmp_path):
    async with playing(tmp_path, SCRIPT, mod=False) as rig:
        rig.steve.type("mclawd a hut")
        spans = json.loads((await rig.steve.until_said("Which wood?"))[-1].component)["extra"]
        [birch] = [span["clickEvent"] for span in spans if "Birch" in span["text"]]
        assert birch["action"] == "run_command"
        rig.steve.type(birch["value"])
        await rig.steve.until_said("Right.")
    assert rig.results() == ["User selected option 2: Birch"]
    assert all(message.channel.startswith("bridge:") for message in rig.relay.everything)


async def test_other_takes_the_next_chat_message(tmp_path):
    async with playing(tmp_path, SCRIPT, mod=False) as rig:
        rig.steve.type("mclawd a hut")
        await rig.steve.until_said("Which wood?")
        assert (await rig.steve.run("mineclawd choose OTHER")).of(AwaitChat) == [AwaitChat(True)]
        assert (await rig.steve.run("mineclawd choose cancel")).of(AwaitChat) == [AwaitChat(False)]
        await rig.steve.run("mineclawd choose 3")
        rig.steve.send(ChatReply(" "))
        assert AwaitChat(True) in await rig.steve.until(Chat)
        rig.steve.send(ChatReply("Cherry"))
        assert (await rig.steve.until_said("Right.")).of(AwaitChat) == [AwaitChat(False)]
    assert rig.results() == ["User provided custom response: Cherry"]
