"""Two things that happen at once, forced into each order that matters."""

import json

import pytest
import trio

from mineclawd_net.link.connection import PING_AFTER_S
from mineclawd_net.practice.model import TITLE, call, say, stall
from mineclawd_net.server import question
from mineclawd_net.server.request import STOPPED
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Receipt, Result, Status
from mineclawd_net.wire.channels import ClientReady, Event
from mineclawd_net.wire.payloads import Answer
from tests.faults.checks import caught_up, check_streams, contents, eventually, idle, stored_histories
from tests.support.rig import linked, playing, serving

SET_DAY = call("execute-command", command="time set day")
ASK = call("ask-user-question", question="Which?", options=["Oak", "Birch"])


def after_each_call(owner, name, action):
    """Make the async method do `action` just before it returns, which no timing could be relied on for."""
    real = getattr(owner, name)

    async def method(*arguments, **options):
        result = await real(*arguments, **options)
        await action(*arguments)
        return result

    setattr(owner, name, method)


def running(rig):
    [request] = rig.game.requests.values()
    return request


@pytest.mark.parametrize("order", ["result, stop", "stop, result", "stop, and a late result"])
async def test_stop_against_a_result(tmp_path, order):
    async with playing(tmp_path, [SET_DAY + call("execute-command", command="weather clear")]) as rig:
        stopped = trio.Event()

        async def answer(player, sent):
            result = Result(sent.id, Status.DONE, 1, ("Set the time",))
            for step in order.split(", "):
                if step == "stop":
                    running(rig).cancel()
                elif step == "result":
                    rig.game.relay.settle(result)
            await stopped.wait()
            return result

        rig.relay.handlers["run_command"] = answer
        seen = await rig.steve.wish()
        stopped.set()
        await caught_up(rig.steve)
    first, second = contents(stored_histories(tmp_path)[0], "tool")
    assert seen.error == STOPPED
    assert rig.relay.commands == ["time set day"]
    assert ("Interrupted" if order.startswith("stop") else "Set the time") in first
    assert "Not run" in second
    check_streams(rig.relay.everything)


@pytest.mark.parametrize("tool", [SET_DAY, call("upsert-asset-record", category="commands", name="Lamp")])
async def test_a_call_is_not_made_if_stop_comes_while_it_is_being_saved(tmp_path, tool):
    async with playing(tmp_path, [tool + tool]) as rig:

        async def stop(session):
            if len(session.messages) > 1:
                running(rig).cancel()

        after_each_call(rig.game.dir.sessions, "save", stop)
        assert (await rig.steve.wish()).error == STOPPED
        assert rig.relay.commands == []
        assert await rig.game.dir.assets.list(str(rig.steve.id)) == []
    assert ["Not run" in each for each in contents(stored_histories(tmp_path)[0], "tool")] == [True, True]


async def test_a_command_is_not_sent_if_stop_comes_at_the_last_moment(tmp_path):
    async with playing(tmp_path, [SET_DAY]) as rig:

        async def stop(*_):
            running(rig).cancel()

        after_each_call(rig.game.dir.undo, "note", stop)
        assert (await rig.steve.wish()).error == STOPPED
        assert rig.relay.commands == []


async def test_stop_straight_after_a_prompt(tmp_path):
    async with playing(tmp_path, lambda request: say("Hi") if "again" in request.prompt else stall()) as rig:
        for line in ("mclawd wait", "mineclawd stop", "mclawd again"):
            rig.steve.type(line)
        first, second = await rig.steve.until(Event.DONE), await rig.steve.until(Event.DONE)
    assert (first.error, second.error, second.text) == (STOPPED, "", "Hi")
    assert contents(stored_histories(tmp_path)[0], "user") == ["wait", "again"]
    check_streams(rig.relay.everything)


@pytest.mark.parametrize("answer", ["just in time", "at the same moment", "late"])
async def test_an_answer_against_its_timeout(tmp_path, mock_clock, answer):
    mock_clock.rate = 0.1
    async with playing(tmp_path, [ASK, ASK, say("Fine.")]) as rig:
        rig.steve.type("mclawd build")
        first = await rig.steve.question()
        for _ in range(question.ANSWER_WITHIN_S // PING_AFTER_S):
            mock_clock.jump(PING_AFTER_S)
            await caught_up(rig.steve)
        if answer == "just in time":
            rig.steve.answer(first, 1)
        else:
            mock_clock.jump(question.GRACE_S)
        if answer == "at the same moment":
            running(rig).view.asking.respond(Answer(first.question_id, "option", 1))
        second = await rig.steve.question()
        rig.steve.answer(first, 1)
        rig.steve.answer(second, 0)
        await rig.steve.until(Event.DONE)
    is_late = answer == "late"
    assert ("did not answer" if is_late else "Birch") in rig.results()[0]
    assert ("has run out" in rig.relay.everything.chat) == is_late
    assert "Oak" in rig.results()[1]


@pytest.mark.parametrize("title_comes", ["during", "after"])
async def test_a_title_against_a_new_prompt(tmp_path, title_comes):
    title, answer = trio.Event(), trio.Event()
    script = [say("One."), SET_DAY, stall(answer) + say("Two.")]
    async with playing(tmp_path, script, asides=[stall(title) + say(TITLE)]) as rig:
        await rig.steve.wish("first")
        rig.steve.type("mclawd second")
        await rig.steve.until(Event.TOOL_STATUS_CLEAR)
        if title_comes == "during":
            title.set()
            await eventually(lambda: not rig.game.titling)
            assert contents(stored_histories(tmp_path)[0], "user") == ["first", "second"]
        answer.set()
        await rig.steve.until(Event.DONE)
        title.set()
        await idle(rig.game)
    assert rig.stored()["title"] == TITLE
    assert contents(stored_histories(tmp_path)[0], "assistant")[::2] == ["One.", "Two."]
    assert len(rig.model.asides) == 1


async def test_a_session_in_use_cannot_be_removed_from_a_second_link(tmp_path):
    answer = trio.Event()
    async with (
        playing(tmp_path, [stall(answer) + say("Kept.")]) as rig,
        linked(tmp_path, methods=()) as other,
    ):
        rig.relay.console.send(ClientReady(True))
        rig.relay.console.type("mclawd remember this")
        session = json.loads((await rig.relay.console.until(Event.START)).events()[0].text)["sessionId"]
        refusal = await other.console.run(f"mineclawd sessions remove {session}")
        answer.set()
        await rig.relay.console.until(Event.DONE)
    assert not refusal.accepted
    assert contents(stored_histories(tmp_path)[0], "assistant") == ["Kept."]


async def test_a_late_title_does_not_bring_a_removed_session_back(tmp_path):
    title = trio.Event()
    async with playing(tmp_path, [say("One.")], asides=[stall(title) + say(TITLE)]) as rig:
        await rig.steve.wish()
        await rig.model.stalled.wait()
        await rig.steve.run(f"mineclawd sessions remove {rig.stored()['id']}")
        title.set()
        await idle(rig.game)
        assert await rig.game.dir.sessions.active(str(rig.steve.id)) is None
    assert stored_histories(tmp_path) == []


async def test_two_terminals_of_one_owner_start_one_request_and_either_can_stop_it(tmp_path):
    async with (
        serving(tmp_path, [stall()]) as rig,
        linked(tmp_path, methods=()) as one,
        linked(tmp_path, methods=()) as two,
    ):
        for terminal in (one, two):
            terminal.console.send(ClientReady(True))
            terminal.console.type("mclawd wait")
        accepted = [(await each.console.until(Receipt)).accepted for each in (one, two)]
        assert sorted(accepted) == [False, True]
        winner, loser = (one, two) if accepted[0] else (two, one)
        await loser.console.run("mineclawd stop")
        assert (await winner.console.until(Event.DONE)).error == STOPPED
        assert loser.everything.events() == []
        assert not rig.game.requests
    assert [contents(each, "user") for each in stored_histories(tmp_path)] == [["wait"]]


async def test_shutdown_against_a_new_prompt(tmp_path):
    shut_down, links_open = trio.Event(), trio.Event()

    async def serve(task_status):
        async with serving(tmp_path, lambda request: stall()) as rig:
            task_status.started(rig)
            await shut_down.wait()

    async def hold_shutdown(*_):
        await links_open.wait()

    async def begin_shutdown(*_):
        shut_down.set()
        await eventually(lambda: rig.game.is_closing)

    async with trio.open_nursery() as tasks:
        rig = await tasks.start(serve)
        after_each_call(rig.game.dir.sessions, "create", begin_shutdown)
        after_each_call(rig.game.rcon, "aclose", hold_shutdown)
        async with linked(tmp_path) as relay:
            seen = await (await relay.join()).run("mclawd too late")
            links_open.set()
    assert "shutting down" in seen.chat
    assert (seen.accepted, seen.events()) == (False, [])


async def test_a_server_that_is_cancelled_still_saves_its_requests(tmp_path):
    async with background() as tasks:

        async def serve(task_status):
            async with playing(tmp_path, [SET_DAY, say("It is") + stall()]) as rig:
                task_status.started(rig)
                await trio.sleep_forever()

        rig = await tasks.start(serve)
        await rig.steve.run("mclawd wait")
        await rig.steve.until(Event.DELTA)
    assert not rig.game.requests
    assert (
        json.loads((tmp_path / "mineclawd" / "audit.jsonl").read_text().splitlines()[-1])["event"] == "ended"
    )
    assert str(rig.steve.id) in json.loads((tmp_path / "mineclawd" / "usage.json").read_text())


async def test_a_bug_in_one_stream_does_not_stop_the_server(tmp_path, caplog):
    async with playing(tmp_path, [say("Still here.")]) as rig:
        others_turn = trio.Event()
        rig.game.ticker.call_soon(lambda: 1 / 0)
        rig.game.ticker.call_soon(others_turn.set)
        await others_turn.wait()
        assert (await rig.steve.wish()).text == "Still here."
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
