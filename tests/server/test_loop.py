"""Retries, limits, budgets and long sessions."""

import itertools
import re

import pytest

from mineclawd_net import ambient
from mineclawd_net.practice.model import call, fail, say, stall
from mineclawd_net.wire.channels import Event
from tests.support.rig import linked, playing, serving, write_settings


def command(line):
    return call("execute-command", command=line)


def token_in(seen):
    return re.search("\nRetry token: ([0-9a-f]{8})$", seen.error)[1]


def roles(rig):
    return [each["role"] for each in rig.stored()["openAiHistory"][1:]]


async def test_a_retry_resumes_without_repeating_work_even_after_a_restart(tmp_path):
    async with playing(tmp_path, [command("time set day"), say("Half") + fail(400)]) as rig:
        seen = await rig.steve.wish("daytime")
        assert seen.text == "Half\n\n"
        assert not (await rig.steve.run("mineclawd retry 00000000")).accepted
    async with playing(tmp_path, [say("Done.")]) as rig:
        rig.steve.type(f"mineclawd retry {token_in(seen).upper()}")
        assert (await rig.steve.until(Event.DONE)).text == "Done."
        assert not (await rig.steve.run(f"mineclawd retry {token_in(seen)}")).accepted
    assert rig.relay.commands == []
    assert roles(rig) == ["user", "assistant", "tool", "assistant"]


async def test_a_prompt_that_got_nowhere_is_taken_back_until_its_retry(tmp_path):
    async with playing(tmp_path, [fail(400), say("Done.")]) as rig:
        seen = await rig.steve.wish("daytime")
        assert roles(rig) == []
        rig.steve.type(f"mineclawd retry {token_in(seen)}")
        await rig.steve.until(Event.DONE)
    assert roles(rig) == ["user", "assistant"]


async def test_a_retry_token_lasts_30_minutes_in_its_own_session(tmp_path, monkeypatch):
    async with playing(tmp_path, [fail(400)]) as rig:
        retry = f"mineclawd retry {token_in(await rig.steve.wish())}"
        failed = rig.stored()["id"]
        await rig.steve.run("mineclawd new")
        assert not (await rig.steve.run(retry)).accepted
        await rig.steve.run(f"mineclawd sessions resume {failed}")
        later = ambient.now_ms() + 30 * 60 * 1000 + 1
        monkeypatch.setattr(ambient, "now_ms", lambda: later)
        assert "expired" in (await rig.steve.run(retry)).chat


async def test_the_tool_call_limit_counts_calls_and_leaves_a_closing_answer(tmp_path):
    script = [command("say 1") + command("say 2") + command("say 3"), say("Two of three.")]
    async with playing(tmp_path, script, limitToolCalls=True, toolCallLimit=2) as rig:
        seen = await rig.steve.wish()
    assert rig.relay.commands == ["say 1", "say 2"]
    assert rig.results()[2].startswith("ERROR: Not run")
    assert "limit of 2" in rig.system_prompt()
    assert (seen.text, seen.error) == ("Two of three.", "")


async def test_a_model_that_ignores_the_limit_is_stopped(tmp_path):
    script = (command(f"say {n}") for n in range(99))
    async with playing(tmp_path, script, limitToolCalls=True, toolCallLimit=3) as rig:
        seen = await rig.steve.wish()
    assert len(rig.relay.commands) == 3
    assert "limit of 3" in seen.error
    assert roles(rig)[-1] == "tool"


async def test_the_limit_is_off_by_default(tmp_path):
    async with playing(tmp_path, [*(command(f"say {n}") for n in range(22)), say("Done.")]) as rig:
        assert not (await rig.steve.wish()).error
    assert len(rig.relay.commands) == 22


@pytest.mark.parametrize("cycle", [["list"], ["list", "seed"], ["list", "seed", "time query day"]])
async def test_a_loop_is_ended_at_its_third_turn(tmp_path, cycle):
    lines = itertools.cycle(cycle)
    async with playing(tmp_path, lambda request: command(next(lines))) as rig:
        assert "loop" in (await rig.steve.wish()).error
    assert rig.relay.commands == cycle * 3


async def test_a_run_of_failures_is_ended_however_they_vary(tmp_path):
    async with playing(tmp_path, (call(f"tool{n}") for n in range(99))) as rig:
        assert "10 rounds in a row" in (await rig.steve.wish()).error


async def test_a_long_request_asks_whether_to_go_on(tmp_path):
    script = [*(command(f"say {n}") for n in range(4)), say("Four are done.")]
    async with playing(tmp_path, script, checkInRounds=2) as rig:
        rig.steve.type("mclawd count")
        for choice in ("Yes", "No"):
            question = await rig.steve.question()
            rig.steve.answer(question, question.options.index(choice))
        seen = await rig.steve.until(Event.DONE)
    assert len(rig.relay.commands) == 4
    assert "Four are done." in seen.text
    assert "4 rounds" in seen.error


async def test_the_daily_budget_is_each_owners_and_survives_a_restart(tmp_path, monkeypatch):
    async with playing(tmp_path, [command("list"), say("Hi.")], dailyTokenBudget=100) as rig:
        assert "budget" in (await rig.steve.wish()).error
        assert (await (await rig.relay.join("Alex")).wish()).text == "Hi."
    async with playing(tmp_path, [say("Tomorrow.")]) as rig:
        assert "budget" in (await rig.steve.wish()).chat
        tomorrow = ambient.now_ms() + 24 * 3600 * 1000
        monkeypatch.setattr(ambient, "now_ms", lambda: tomorrow)
        assert (await rig.steve.wish()).text == "Tomorrow."


async def test_a_stopped_answer_counts_too(tmp_path):
    async with playing(tmp_path, [say("Once") + stall()], dailyTokenBudget=100) as rig:
        rig.steve.type("mclawd a story")
        await rig.steve.until(Event.DELTA)
        await rig.steve.run("mineclawd stop")
        assert "budget" in (await rig.steve.wish()).chat


async def test_the_conversation_carries_over_to_the_other_provider(tmp_path):
    async with playing(tmp_path, [command("seed"), say("It is 42."), say("Still."), say("Yes.")]) as rig:
        await rig.steve.wish("which seed?")
        await rig.steve.run("mineclawd config provider vertex")
        await rig.steve.wish("and now?")
        assert all(
            words in str(rig.model.requests[-1]["contents"])
            for words in ("which seed?", "functionResponse", "42")
        )
        await rig.steve.run("mineclawd config provider openai")
        await rig.steve.wish("sure?")
    assert [each["content"] for each in rig.model.requests[-1]["messages"][-3:]] == [
        "and now?",
        "Still.",
        "sure?",
    ]


async def test_a_long_session_is_summarised_and_stays_whole_on_disk(tmp_path):
    def asides(request):
        return say("They counted." if "Operator:" in request.prompt else "Title")

    async with playing(
        tmp_path, lambda request: say("word " * 600), asides=asides, contextTokens=8_000
    ) as rig:
        for number in range(20):
            assert not (await rig.steve.wish(f"wish {number}")).error
    assert max(len(str(body)) for body in rig.model.requests) < 8_000 * 4
    assert "They counted." in rig.model.requests[-1]["messages"][1]["content"]
    assert len(roles(rig)) == 40


async def test_an_overflow_is_recovered_from(tmp_path):
    def model(request):
        if len(str(request.body)) > 16_000:
            return fail(400, "This model's maximum context length is 4096 tokens.")
        return say("word " * 600)

    async with playing(tmp_path, model) as rig:
        for number in range(8):
            assert not (await rig.steve.wish(f"wish {number}")).error
    assert len(rig.model.requests) > 8


async def test_a_persona_and_a_custom_prompt_reach_the_model(tmp_path):
    async with playing(tmp_path, [say("Arr.")]) as rig:
        (tmp_path / "mineclawd" / "souls" / "Old Salt 船.md").write_text("Talk like a pirate.", "utf-8")
        write_settings(tmp_path, systemPrompt="Build only in stone.")
        assert (await rig.steve.run("mineclawd persona old salt 船")).accepted
        await rig.steve.wish()
    assert all(words in rig.system_prompt() for words in ("Talk like a pirate.", "Build only in stone."))
    assert "Act rather than explain" not in rig.system_prompt()


async def test_with_no_game_a_terminal_still_gets_answers(tmp_path):
    async with (
        serving(tmp_path, [command("list"), say("No game.")]) as rig,
        linked(tmp_path, methods=()) as terminal,
    ):
        terminal.console.type("mclawd who is on?")
        await terminal.console.until_said("No game.")
    assert "execute-command" not in rig.tools()
    assert "No game is linked" in rig.results()[0]
    assert "@s matches nobody" in rig.system_prompt()
