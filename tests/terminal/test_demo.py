from copy import deepcopy

import pytest

from mineclawd_net.practice.model import Request, call, fail, say, serve_model
from mineclawd_net.practice.stand_in import reply_to
from mineclawd_net.practice.world import CommandError, World
from tests.support.rig import KEY
from tests.terminal.shell import run


async def test_the_tour_shows_the_whole_job_and_cleans_up(tmp_path):
    ran = await run("demo", **dict.fromkeys(["TMPDIR", "TEMP"], str(tmp_path)))
    assert (ran.code, ran.err, list(tmp_path.iterdir())) == (0, "", [])
    story = ["scripted stand-in", "› Make it", "? What should", "Ran /time set day", "Set the time to 1000"]
    story += ["00:00, rain", "07:00, clear", "mineclawd:open_question", "bridge:call", "stream_event DONE"]
    assert sorted(story, key=ran.out.index) == story


async def test_the_tour_uses_a_given_model_and_approves_nothing():
    script = [call("execute-command", command="op Steve") + call("execute-command", command="give @p cake")]
    async with serve_model([*script, say("Have some cake.")]) as model:
        ran = await run("demo", "--endpoint", model.endpoint, "--model", "mine", MINECLAWD_API_KEY=KEY)
    assert (ran.code, model.requests[0]["model"]) == (0, "mine")
    assert "your own, mine at" in ran.out
    assert "1 Cake" in ran.out
    assert "operator" not in ran.out


async def test_the_tour_fails_with_its_model():
    async with serve_model([fail(401)]) as model:
        ran = await run("demo", "--endpoint", model.endpoint)
    assert ran.code == 1
    assert "needs an API key" in ran.out


def test_the_world_keeps_what_commands_do():
    world = World()
    exchanges = {
        "time set 1d": "Set the time to 24000",
        "time add 500": "Set the time to 500",
        "time query daytime": "The time is 500",
        "weather thunder 60s": "Set the weather to rain & thunder",
        "give @p minecraft:iron_sword[custom_name='A B'] 2": "Gave 2 [Iron Sword] to Steve",
        "clear Steve": "Removed 2 item(s) from player Steve",
        "tp Steve 10 ~ -0.5": "Teleported Steve to 10, 64, -1",
        "execute at Steve run fill ~-1 ~ ~-1 ~1 ~2 ~1 stone hollow": "Successfully filled 26 block(s)",
        "fill 9 64 -2 11 64 0 glass replace stone": "Successfully filled 9 block(s)",
        "setblock ~ ~1 ~ torch keep": "Changed the block at 10, 65, -1",
        "summon pig": "Summoned new Pig",
        "kill @e[type=!player]": "Killed 1 entities",
    }
    assert {command: world.run(command)[1] for command in exchanges} == exchanges
    assert [world.block_at((10, y, -1)) for y in range(63, 68)] == [
        "grass_block",
        "glass",
        "torch",
        "stone",
        "air",
    ]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fly me", "Unknown or incomplete command, see below for error fly me<--[HERE]"),
        ("weather clear 5 please", "Incorrect argument for command ...r clear 5 please<--[HERE]"),
        ("op Steve", "Unknown or incomplete"),
        ("execute run op Steve", "Unknown or incomplete"),
        ("give Alex cake", "No player was found"),
        ("give Steve cake 0", "Expected an integer"),
        ("fill 0 0 0 99 99 99 stone", "Too many blocks"),
        ("setblock 0 999 0 stone", "out of this world"),
        ("setblock 0 70 0 air", "Could not set the block"),
    ],
)
def test_a_bad_command_changes_nothing(command, words):
    world = World()
    before = deepcopy(world)
    with pytest.raises(CommandError) as raised:
        world.run(command, level=2)
    assert words in " ".join(raised.value.args)
    assert world == before


@pytest.mark.parametrize(
    ("wish", "commands"),
    [
        ("Stop the rain", ["weather clear"]),
        ("night and thunder", ["time set midnight", "weather thunder"]),
        ("give me 16 torches", ["give Steve torch 16"]),
        ("give Steve some glass", ["give Steve glass"]),
        ("run /gamemode creative", ["gamemode creative"]),
        ("write a poem", []),
    ],
)
def test_the_stand_in_spots_keywords(wish, commands):
    steps = reply_to(Request({}, prompt=wish), word_delay_s=0).steps
    assert [step.arguments["command"] for step in steps if hasattr(step, "arguments")] == commands
