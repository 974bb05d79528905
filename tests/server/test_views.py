"""Where a request is shown: the overlay, the chat, and other players' chat."""

import json

import pytest
import trio

from mineclawd_net.practice.model import call, fail, say, stall
from mineclawd_net.wire.bridge import Audience, Chat, Leave
from mineclawd_net.wire.channels import ClientGuiPref, Event, OpenSessions, SyncAssistiveTouch
from tests.support.rig import playing


async def test_a_player_without_the_mod_gets_everything_in_chat(tmp_path):
    script = [say("On ", "it.") + call("execute-command", command="time set day"), say("It is **day**.")]
    async with playing(tmp_path, script, mod=False) as rig:
        rig.steve.type("mclawd daytime")
        seen = await rig.steve.until_said("has finished")
    assert seen.chat.split("\n") == [
        "<Steve> @MineClawd daytime",
        "MineClawd is working for Steve…",
        "[MineClawd] On it.",
        "Running /time…",
        "Ran /time",
        "[MineClawd] It is day.",
        "MineClawd has finished for Steve.",
    ]
    assert {"text": "day", "bold": True} in json.loads(seen.of(Chat)[5].component)["extra"]
    assert not seen.events()


@pytest.mark.parametrize(
    ("version", "key", "value"), [("1.21.1", "clickEvent", "value"), ("1.21.5", "click_event", "command")]
)
async def test_a_failure_in_chat_has_a_retry_to_click(tmp_path, version, key, value):
    async with playing(tmp_path, [fail(400), say("Better.")], mod=False, facts={"minecraft": version}) as rig:
        rig.steve.type("mclawd daytime")
        spans = json.loads((await rig.steve.until_said("Oops!"))[-1].component)["extra"]
        rig.steve.type(next(span[key][value] for span in spans if "[Retry]" in span["text"]))
        assert "<Steve> @MineClawd daytime" in (await rig.steve.until_said("Better.")).chat


@pytest.mark.parametrize(
    ("target", "audience"),
    [("me", Audience.PLAYER), ("all_ops", Audience.OPERATORS), ("Everyone", Audience.EVERYONE)],
)
async def test_the_wish_is_broadcast_but_never_the_answer(tmp_path, target, audience):
    async with playing(tmp_path, [say("Private.")]) as rig:
        await rig.steve.run(f"mineclawd config broadcast-requests-to {target}")
        seen = await rig.steve.wish()
    assert [chat.audience for chat in seen.of(Chat)] == [audience, audience, Audience.PLAYER, audience]
    assert "Private." in seen.of(Chat)[2].plain


@pytest.mark.parametrize("how", ["command", "packet"])
async def test_closing_the_overlay_midway_moves_the_answer_to_chat(tmp_path, how):
    go_on = trio.Event()
    async with playing(tmp_path, [say("First ") + stall(go_on) + say("second.")]) as rig:
        rig.steve.type("mclawd talk")
        await rig.steve.until(Event.DELTA)
        if how == "command":
            rig.steve.type("mineclawd assistivetouch off")
        else:
            rig.steve.send(ClientGuiPref(False))
        closing = await rig.steve.until(Event.DONE)
        go_on.set()
        seen = await rig.steve.until_said("has finished")
    assert (SyncAssistiveTouch(False) in closing) == (how == "command")
    assert "[MineClawd] First second." in seen.chat
    assert not seen.events()


async def test_the_sessions_screen_keeps_a_running_reply(tmp_path):
    go_on = trio.Event()
    async with playing(tmp_path, [say("So far ") + stall(go_on) + say("so good.")]) as rig:
        rig.steve.type("mclawd talk")
        [start] = (await rig.steve.until(Event.DELTA)).events(Event.START)
        seen = await rig.steve.run("mineclawd sessions")
        go_on.set()
        rest = await rig.steve.until(Event.DONE)
    screen, delta = seen[:2]
    assert isinstance(screen, OpenSessions)
    assert (delta.event, delta.request_id) == (Event.DELTA, start.request_id)
    assert screen.payload().history[0].content == "talk"
    assert screen.payload().history[1].content + delta.text + rest.text == "So far so good."


async def test_an_answer_that_a_player_missed_waits_for_them(tmp_path):
    go_on = trio.Event()
    async with playing(tmp_path, [stall(go_on) + say("All built.")]) as rig:
        await rig.steve.run("mclawd build")
        [request] = rig.game.requests.values()
        rig.steve.send(Leave())
        await rig.relay.console.run("mineclawd status")
        go_on.set()
        await request.finished.wait()
        assert "While you were away" in (await rig.relay.arrive().until_said("All built.")).chat
