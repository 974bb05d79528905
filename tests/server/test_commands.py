import json
import re
import shutil
import uuid
from pathlib import Path

import pytest

from mineclawd_net.practice.model import call, say, stall
from mineclawd_net.server.commands.run import SUBCOMMANDS
from mineclawd_net.wire.bridge import Join, Suggest, Suggestions
from mineclawd_net.wire.channels import (
    ClientReady,
    OpenAssets,
    OpenConfig,
    OpenHistoryBook,
    OpenSessions,
    SyncAssistiveTouch,
    SyncBroadcastTarget,
)
from tests.support.rig import Player, playing

TESTS = Path(__file__).parents[1]
VETERAN = "3f2b8c1e-7a44-4d09-9b6e-51c0de7a11a1"
SWORD = call(
    "upsert-asset-record",
    category="special_items",
    name="Frost Blade",
    id="frost",
    special_item_id="iron_sword",
)


@pytest.fixture
def mods_gamedir(tmp_path):
    return shutil.copytree(TESTS / "data" / "gamedir", tmp_path / "game")


async def veteran(rig, mod=True):
    player = Player(rig.relay, uuid.UUID(VETERAN))
    player.send(Join("Veteran"))
    if mod:
        player.send(ClientReady(True))
    await player.run("mineclawd usage")
    return player


@pytest.fixture
def on_mods_gamedir(mods_gamedir):
    (mods_gamedir / "config" / "mineclawd.json5").unlink()
    return lambda *args, **settings: playing(mods_gamedir, *args, **settings)


async def test_the_mods_sessions_are_listed_newest_first(on_mods_gamedir):
    async with on_mods_gamedir() as rig:
        screen = (await (await veteran(rig)).run("mineclawd sessions"))[0].payload()
        chat = (await (await veteran(rig, mod=False)).run("mineclawd sessions list")).chat
    assert (screen.open_ui, screen.active_session_id, screen.active_persona) == (
        True,
        "1a2b",
        "quartermaster",
    )
    assert [(each.id, each.active) for each in screen.sessions] == [
        ("0042", False),
        ("c0de", False),
        ("1a2b", True),
    ]
    assert screen.history
    assert re.findall("\n(. ....) ", chat) == ["- 0042", "- c0de", "* 1a2b"]


@pytest.mark.parametrize("provider", ["OPENAI", "VERTEX_AI"])
@pytest.mark.parametrize("reference", ["0042-whatever", "C0DE", "1a2b"])
async def test_the_mods_sessions_can_be_continued(on_mods_gamedir, provider, reference):
    async with on_mods_gamedir([say("Going on.")], provider=provider) as rig:
        player = await veteran(rig)
        [screen] = (await player.run(f"mineclawd sessions resume {reference}")).of(OpenSessions)
        assert (screen.payload().open_ui, screen.payload().active_session_id) == (
            False,
            reference[:4].lower(),
        )
        assert (await player.wish("go on")).text == "Going on."
    body = rig.model.requests[0]
    assert len(body.get("messages") or body["contents"]) > 4


async def test_removing_the_active_session_hands_over_to_the_newest(on_mods_gamedir):
    async with on_mods_gamedir() as rig:
        player = await veteran(rig)
        assert not (await rig.steve.run("mineclawd sessions remove 1a2b")).accepted
        assert "0042" in (await player.run("mineclawd sessions remove 1a2b")).chat
        assert rig.stored(player)["id"] == "0042"
        assert not (await player.run("mineclawd sessions resume ../Server/beef")).accepted


async def test_repair_says_whether_it_changed_anything(tmp_path):
    folder = tmp_path / "mineclawd" / "sessions" / "Server"
    folder.mkdir(parents=True)
    unanswered = {"role": "model", "parts": [{"functionCall": {"name": "list-assets", "args": {}}}]}
    history = [{"role": "user", "parts": [{"text": "hi"}]}, unanswered]
    (folder / "abcd.json").write_text(json.dumps({"vertexHistory": history}))
    async with playing(tmp_path) as rig:
        assert "Repaired" in (await rig.relay.console.run("mineclawd sessions repair")).chat
        assert "no repair" in (await rig.relay.console.run("mineclawd sessions repair abcd")).chat
    assert "functionResponse" in (folder / "abcd.json").read_text()


async def test_during_a_request_changes_are_refused_and_the_overlay_is_put_right(tmp_path):
    async with playing(tmp_path, [stall()]) as rig:
        await rig.steve.run("mineclawd new")
        old = rig.stored()["id"]
        await rig.steve.run("mineclawd sessions new")
        active = rig.stored()["id"]
        await rig.steve.run("mineclawd prompt wait")
        for line in ("new", f"sessions resume {old}", "persona yuki"):
            seen = await rig.steve.run(f"mineclawd {line}")
            screen = seen.of(OpenSessions)[0].payload()
            assert (seen.accepted, screen.active_session_id, screen.active_persona) == (
                False,
                active,
                "default",
            )
        for line in (f"sessions remove {old}", "sessions repair", "undo", "retry"):
            assert not (await rig.steve.run(f"mineclawd {line}")).accepted
        for line in (f"sessions resume {active}", "persona", "assets", "history", "config", "usage", "audit"):
            assert (await rig.steve.run(f"mineclawd {line}")).accepted
        assert "Steve, for 0:00" in (await rig.steve.run("mineclawd status")).chat


async def test_history_is_a_book_or_pages_of_chat(tmp_path):
    async with playing(tmp_path, (say(f"answer {n}") for n in range(6))) as rig:
        for number in range(6):
            await rig.steve.wish(f"wish {number}")
        [book] = (await rig.steve.run("mineclawd history")).of(OpenHistoryBook)
        assert "answer 5" in book.json
        plain = await rig.relay.join(mod=False)
        newest = (await plain.run("mineclawd history")).chat
        assert newest.endswith("You: wish 5\nMineClawd: answer 5")
        assert ("wish 0" in newest, "history 2" in newest) == (False, True)
        assert "You: wish 0" in (await plain.run("mineclawd history 2")).chat
        assert not (await plain.run("mineclawd history 3")).accepted


async def test_assets_are_listed_given_and_removed(tmp_path):
    async with playing(tmp_path, [SWORD, say("Made.")]) as rig:
        await rig.steve.wish()
        [asset] = (await rig.steve.run("mineclawd assets"))[0].payload().assets
        assert (asset.id, asset.category, asset.session_id) == ("frost", "SPECIAL_ITEMS", rig.stored()["id"])
        assert (await rig.steve.run("mineclawd assets give frost blade")).accepted
        assert not (await rig.steve.run("mineclawd assets teleport frost")).accepted
        assert not (await rig.relay.console.run("mineclawd assets give frost")).accepted
        assert "Frost Blade" in (await (await rig.relay.join(mod=False)).run("mineclawd assets list")).chat
        [screen] = (await (await rig.relay.join()).run("mineclawd assets remove-record frost")).of(OpenAssets)
    assert screen.payload().assets == ()
    assert [(ran.level, ran.arguments) for _, ran in rig.relay.calls] == [(2, ("give Steve iron_sword 1",))]


async def test_all_that_the_config_screen_sends_works(tmp_path):
    values = {
        "provider": "vertex-ai",
        "endpoint": "http://127.0.0.1:1/v1",
        "api-key": '""',
        "tavily-api-key": "tvly-0123456789",
        "model": "a",
        "summarize-model": "b",
        "vertex-endpoint": "http://127.0.0.1:2/v1",
        "vertex-api-key": "AIza0123456789",
        "vertex-model": "c",
        "vertex-summarize-model": "d",
        "debug-mode": "true",
        "limit-tool-calls": "true",
        "tool-call-limit": "7",
        "system-prompt": "Be brief, please.",
        "dynamic-registry-mode": "disabled",
        "broadcast-requests-to": "ops",
    }
    async with playing(tmp_path) as rig:
        for key, value in values.items():
            rig.steve.type(f"mineclawd config {key} {value}")
        rig.steve.type("mineclawd config")
        seen = await rig.steve.until(OpenConfig)
    assert SyncBroadcastTarget("ops") in seen
    assert "MineClawd: " not in seen.chat
    assert list(json.loads(seen[-1].json).values()) == [
        *(
            "vertex-ai",
            values["endpoint"],
            "",
            "********",
            "a",
            "b",
            values["vertex-endpoint"],
            "********",
            "c",
            "d",
        ),
        *(True, True, 7, "Be brief, please.", "disabled"),
    ]
    assert "placeholders=disabled" in (tmp_path / "mineclawd" / "bridge.properties").read_text()


async def test_assistivetouch_toggles_and_is_kept(tmp_path):
    async with playing(tmp_path) as rig:
        for argument, enabled in (("", False), ("switch", True), ("0", False)):
            assert SyncAssistiveTouch(enabled) in await rig.steve.run(f"mineclawd assistivetouch {argument}")
    async with playing(tmp_path) as rig:
        assert SyncAssistiveTouch(False) in rig.relay.everything


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mclawd", "<wish>"),
        ("mineclawd sessions resume", "<session>"),
        ("mineclawd make it daytime", "/mclawd takes a wish"),
        ("mineclawd sessions frobnicate", "help sessions"),
        ("mineclawd undo everything", "help undo"),
        ("mineclawd config tool-call-limit 21", "1 to 20"),
        ("mineclawd persona nobody", "yuki"),
        ("", "no such command"),
    ],
)
async def test_a_wrong_command_says_what_is_right(tmp_path, line, words):
    async with playing(tmp_path) as rig:
        seen = await rig.steve.run(line)
    assert (seen.accepted, seen.chat[:11]) == (False, "MineClawd: ")
    assert words in seen.chat


async def test_help_and_the_manual_list_every_command(tmp_path):
    async with playing(tmp_path) as rig:
        chat = (await rig.steve.run("mineclawd")).chat
    manual = (TESTS.parent / "docs" / "commands.md").read_text("utf-8").replace("\\|", "|")
    for each in SUBCOMMANDS:
        assert each.usage in chat
        assert f"`{each.usage.removeprefix('/mineclawd ')}`" in manual


@pytest.mark.parametrize(
    ("line", "level", "start", "options"),
    [
        ("mineclawd s", 2, 10, {"stop", "sessions", "status"}),
        ("/mineclawd sessions re", 2, 20, {"resume", "remove", "repair"}),
        ("mineclawd sessions resume c", 2, 26, {"c0de", "c0de-session"}),
        ("mineclawd persona ", 2, 18, {"default", "quartermaster", "yuki", "😀 old salt"}),
        ("mineclawd persona 😀 O", 2, 21, {"old salt"}),
        ("mineclawd config vertex-a", 2, 17, {"vertex-api-key"}),
        ("mineclawd config provider ", 2, 26, {"openai", "vertex-ai"}),
        ("mineclawd config tool-call-limit 2", 2, 33, {"2", "20"}),
        ("mineclawd config api-key ", 4, 25, set()),
        ("mineclawd assistivetouch o", 2, 25, {"on", "off"}),
        ("mineclawd s", 1, 10, set()),
        ("mclawd s", 4, 7, set()),
    ],
)
async def test_tab_completion(on_mods_gamedir, line, level, start, options):
    async with on_mods_gamedir() as rig:
        (rig.root / "mineclawd" / "souls" / "😀 old salt.md").touch()
        player = await veteran(rig)
        player.send(Suggest(7, level, line))
        [answer] = await player.until(Suggestions)
    assert (answer.id, answer.start, set(answer.options)) == (7, start, options)
