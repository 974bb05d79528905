"""The main job, over a real link: a prompt goes in, the agent acts, and the answer streams back."""

import json
import socket

import pytest
import trio

from mineclawd_net.client import RequestFailed, connect
from mineclawd_net.practice.model import TITLE, call, fail, say, stall
from mineclawd_net.text import units
from mineclawd_net.wire.bridge import Result, Status
from mineclawd_net.wire.channels import (
    ClientGuiPref,
    Event,
    OpenSessions,
    SyncAssistiveTouch,
    SyncBroadcastTarget,
    SyncDynamicContent,
)
from tests.support.rig import linked, playing, serving, write_settings

DAYTIME = [say("One moment.") + call("execute-command", command="/time set day"), say("It is ", "*day* now.")]


@pytest.mark.parametrize("provider", ["OPENAI", "VERTEX_AI"])
async def test_a_wish_becomes_a_command_and_a_stream(tmp_path, provider):
    async with playing(tmp_path, DAYTIME, provider=provider) as rig:
        seen = await rig.steve.wish("make it daytime")
        stored = rig.stored()
    [(player, ran)] = rig.relay.calls
    assert (player, ran.level, ran.arguments) == (rig.steve.id, 2, ("time set day",))
    assert seen.shape == ["START", "DELTA", "TOOL_STATUS", "TOOL_STATUS_CLEAR", "DELTA", "DONE"]
    assert len({event.request_id for event in seen.events()}) == 1
    assert json.loads(seen.events()[0].text) == {"sessionId": stored["id"], "request": "make it daytime"}
    assert json.loads(seen.events(Event.TOOL_STATUS)[0].text) == {
        "short": "Running /time",
        "hover": "/time set day",
    }
    assert seen.text == "One moment.\n\nIt is ##day## now."
    assert "[MineClawd] It is day now." in seen.chat
    if provider == "OPENAI":
        assert [each["role"] for each in stored["openAiHistory"]] == [
            "system",
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
    else:
        assert [each["role"] for each in stored["vertexHistory"]] == [
            "user",
            "user",
            "model",
            "user",
            "model",
        ]


async def test_tool_status_is_the_bare_name_unless_the_link_asks_for_json(tmp_path):
    async with playing(tmp_path, DAYTIME, facts={"tool_status": "name"}) as rig:
        seen = await rig.steve.wish()
    statuses = seen.events(Event.TOOL_STATUS, Event.TOOL_STATUS_CLEAR)
    assert [each.text for each in statuses] == ["execute-command", ""]


async def test_client_ready_and_gui_pref_get_their_syncs(tmp_path):
    async with serving(tmp_path), linked(tmp_path) as relay:
        steve = relay.arrive()
        *preferences, dynamic = await steve.until(SyncDynamicContent)
        assert preferences == [SyncBroadcastTarget("self"), SyncAssistiveTouch(True)]
        assert not dynamic.payload().enabled
        steve.send(ClientGuiPref(False))
        steve.send(ClientGuiPref(True))
        assert (await steve.run("mineclawd usage"))[:-2] == preferences


async def test_below_level_two_everything_is_refused(tmp_path):
    async with playing(tmp_path, DAYTIME, level=1) as rig:
        for line in ("mclawd hi", "mineclawd sessions new", "mineclawd config model x", "mineclawd"):
            seen = await rig.steve.run(line)
            assert (seen.accepted, "level 2" in seen.chat, seen.events()) == (False, True, [])
    assert not rig.model.requests
    assert not list((tmp_path / "mineclawd" / "sessions").iterdir())


async def test_the_overlays_first_prompt_gets_its_new_session_first(tmp_path):
    async with playing(tmp_path, [say("Hi.")]) as rig:
        rig.steve.type("mineclawd sessions new")
        seen = await rig.steve.wish()
    start = seen.events()[0]
    [screen] = seen.of(OpenSessions)
    assert seen.index(screen) < seen.index(start)
    assert json.loads(start.text)["sessionId"] == screen.payload().active_session_id


async def test_stop_hangs_up_on_the_model_and_frees_the_owner(tmp_path):
    async with playing(tmp_path, [say("Once upon") + stall(), say("Again.")]) as rig:
        rig.steve.type("mclawd tell a story")
        await rig.steve.until(Event.DELTA)
        assert "already running" in (await rig.steve.run("mclawd another")).chat
        rig.steve.type("mineclawd stop")
        seen = await rig.steve.wish("again")
        await rig.model.hung_up.wait()
        assert (seen.shape[-2:], seen.error) == (["ERROR", "DONE"], "Generation stopped by user.")
        assert (await rig.steve.until(Event.DONE)).text == "Again."


async def test_a_stopped_wish_is_not_asked_again_along_with_the_next(tmp_path):
    async with playing(tmp_path, [stall(), say("Noon.")]) as rig:
        rig.steve.type("mclawd kill all pigs")
        await rig.model.stalled.wait()
        rig.steve.type("mineclawd stop")
        await rig.steve.until(Event.DONE)
        await rig.steve.wish("what time is it")
        _, stopped, closing, asked = (each["content"] for each in rig.model.requests[-1]["messages"])
        assert (stopped, asked) == ("kill all pigs", "what time is it")
        assert "ended" in closing


async def test_owners_run_side_by_side(tmp_path):
    async with playing(
        tmp_path, lambda request: stall() if request.prompt == "slow" else say("Quick.")
    ) as rig:
        rig.steve.type("mclawd slow")
        await rig.model.stalled.wait()
        assert (await (await rig.relay.join("Alex")).wish("fast")).text == "Quick."


async def test_a_burst_is_merged_and_cut_between_characters(tmp_path):
    async with playing(tmp_path, [say(*["a😀"] * 5_000)]) as rig:
        seen = await rig.steve.wish()
    deltas = seen.events(Event.DELTA)
    assert seen.text == "a😀" * 5_000
    assert max(units(each.text) for each in deltas) <= 3_000
    assert len(deltas) < 1_000


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ((Status.DONE, 0, ()), "command: /list\nresult: 0\noutput: (none)"),
        ((Status.FAILED, 0, ("Unknown", "here")), "ERROR: command: /list\nresult: 0\noutput:\nUnknown\nhere"),
        ((Status.DENIED, 0, ()), "ERROR: Not run: the game denied it"),
        ((Status.EXPIRED, 0, ()), "ERROR: Not run: the game was too busy"),
    ],
)
async def test_the_model_learns_what_became_of_a_command(tmp_path, result, expected):
    async def answer(player, ran):
        return Result(ran.id, *result)

    async with playing(tmp_path, [call("execute-command", command="list"), say("Ok.")]) as rig:
        rig.relay.handlers["run_command"] = answer
        await rig.steve.wish()
    assert rig.results()[0].startswith(expected)


async def test_long_output_keeps_its_head_and_tail(tmp_path):
    async def answer(player, ran):
        return Result(ran.id, Status.DONE, 1, ("first", *["x" * 30_000] * 9, "last"))

    async with playing(tmp_path, [call("execute-command", command="list"), say("Ok.")]) as rig:
        rig.relay.handlers["run_command"] = answer
        await rig.steve.wish()
    [result] = rig.results()
    assert (len(result) <= 16_000, "first" in result, result.endswith("last")) == (True, True, True)


async def test_the_system_prompt_knows_the_game_and_keeps_its_start(tmp_path):
    places = iter(["position=1 64 1", "position=9 70 9"])

    async def describe(player, ran):
        return Result(ran.id, Status.DONE, 0, ("dimension=minecraft:the_nether", next(places)))

    prompts = []
    methods = ["run_command", "describe_player"]
    async with playing(
        tmp_path, [say("A."), say("B.")], facts={"kubejs": "2001.6.5"}, methods=methods
    ) as rig:
        rig.relay.handlers["describe_player"] = describe
        for _ in range(2):
            await rig.steve.wish()
            prompts.append(rig.system_prompt())
    for words in (
        "You are MineClawd",
        "1.20.1",
        "fabric",
        "2001.6.5",
        "Steve",
        "the_nether",
        "upsert-asset-record",
    ):
        assert words in prompts[0]
    assert prompts[0].removesuffix("1 64 1") == prompts[1].removesuffix("9 70 9")


async def test_all_tools_and_the_prompt_leave_most_of_an_8k_context(tmp_path):
    methods = ["run_command", "list_commands", "sync_command_tree"]
    facts = {"kubejs": "2001", "dedicated": "false"}
    async with playing(
        tmp_path, [say("Hi.")], facts=facts, methods=methods, tavilyApiKey="tvly-0123456"
    ) as rig:
        await rig.steve.wish()
    assert len(rig.tools()) == 25
    assert len(json.dumps(rig.model.requests[0], separators=(",", ":"))) < 12_000


async def test_only_what_can_work_is_offered(tmp_path):
    async with playing(tmp_path, [call("search", query="x") + call("fly"), say("No.")]) as rig:
        seen = await rig.steve.wish()
    assert "Calling fly: failed" in seen.events(Event.TOOL_STATUS_CLEAR)[1].text
    assert not {"search", "write-server-script", "register-dynamic-item", "list_commands"} & set(rig.tools())
    assert ["tavily" in rig.results()[0].lower(), "no tool fly" in rig.results()[1]] == [True, True]


async def test_a_title_is_made_after_the_first_good_request_only(tmp_path):
    async with playing(tmp_path, [fail(400), say("A."), say("B.")], summarizeModel="small") as rig:
        for _ in range(3):
            await rig.steve.wish()
    assert (rig.stored()["title"], rig.stored()["titleGenerated"]) == (TITLE, True)
    assert [body["model"] for body in rig.model.asides] == ["small"]


async def test_without_a_title_the_wish_stands_in(tmp_path):
    async with playing(tmp_path, [say("A.")], asides=[fail(400, "Sorry")]) as rig:
        await rig.steve.wish("build a hut")
    assert rig.stored()["title"] == "build a hut"


async def test_without_a_key_a_prompt_says_how_to_set_one(tmp_path):
    async with playing(tmp_path, endpoint="", apiKey="") as rig:
        seen = await rig.steve.wish()
    assert (seen.accepted, seen.events(), "config api-key" in seen.chat) == (False, [], True)


async def test_a_refused_key_and_an_unreachable_model_each_say_what_to_do(tmp_path, mock_clock):
    mock_clock.rate = 5
    async with playing(tmp_path, [fail(401, "Incorrect API key")]) as rig:
        refused = await rig.steve.wish()
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            write_settings(tmp_path, endpoint=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
            unreachable = await rig.steve.wish()
    assert refused.shape == unreachable.shape == ["START", "ERROR", "DONE"]
    assert "api-key" in refused.error
    assert "endpoint" in unreachable.error


async def test_a_config_broken_by_hand_is_reported_and_the_last_good_one_stays(tmp_path):
    async with playing(tmp_path, [say("Hi.")]) as rig:
        await trio.Path(tmp_path / "config" / "mineclawd.json5").write_text('{\n"toolCallLimit": "many"}')
        seen = await rig.steve.wish()
    assert seen.text == "Hi."
    assert all(words in seen.chat for words in ("mineclawd.json5", "line 2", "toolCallLimit"))


async def test_a_script_can_ask_through_the_client(tmp_path):
    async with playing(tmp_path, [*DAYTIME, fail(401)]) as rig, connect(tmp_path) as client:
        assert await client.ask("make it daytime") == "One moment.\n\nIt is *day* now."
        with pytest.raises(RequestFailed, match="api-key"):
            await client.ask("again")
        with pytest.raises(RequestFailed, match="level 2"):
            await client.ask("again", level=0)
    assert rig.relay.commands == ["time set day"]
    assert not rig.relay.everything.events()
