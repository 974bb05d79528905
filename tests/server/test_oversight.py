"""Undo, the audit log, usage, and the placeholders and helper script that the game is kept in step with."""

import json
from functools import partial

from mineclawd_net.client import NIL
from mineclawd_net.practice.model import call, say
from mineclawd_net.server.upkeep import watch_settings
from mineclawd_net.wire.channels import Event, SyncDynamicContent
from tests.support.rig import linked, playing, serving, write_settings

SINGLE_PLAYER = {"kubejs": "2001.6.5", "dedicated": "false"}
OK = say("Ok.")


def write(path, content):
    return call("write-server-script", path=path, content=content)


def item(name):
    return call("register-dynamic-item", name=name)


def active_items(message):
    return [slot.name for slot in message.payload().items if slot.active]


async def test_undo_goes_back_a_request_at_a_time_across_a_restart(tmp_path):
    folder = tmp_path / "kubejs" / "server_scripts" / "mineclawd"
    record = call("upsert-asset-record", category="commands", name="Lamp")
    second = write("a.js", "two") + write("b.js", "mine") + item("Wand") + record
    script = [write("a.js", "one"), OK, second + call("execute-command", command="time set day"), OK]
    async with playing(tmp_path, script, facts=SINGLE_PLAYER) as rig:
        rig.steve.type("mclawd first")
        rig.steve.answer(await rig.steve.question(), 2)
        await rig.steve.until(Event.DONE)
        await rig.steve.wish("second")
    (folder / "b.js").write_text("edited by hand")
    async with playing(tmp_path, facts=SINGLE_PLAYER) as rig:
        assert not (await (await rig.relay.join(level=3)).run("mineclawd undo")).accepted
        seen = await rig.steve.run("mineclawd undo")
        assert [(folder / name).read_text() for name in ("a.js", "b.js")] == ["one", "edited by hand"]
        assert all(words in seen.chat for words in ("a.js", "b.js", "/time set day"))
        assert [active_items(each) for each in seen.of(SyncDynamicContent)] == [[]]
        assert (await rig.steve.run("mineclawd assets"))[0].payload().assets == ()
        assert rig.relay.commands == ["reload"]
        await rig.steve.run("mineclawd undo")
        assert not (folder / "a.js").exists()
        assert "nothing to undo" in (await rig.steve.run("mineclawd undo")).chat


async def test_the_audit_log_tells_who_asked_what_was_allowed_and_what_came_of_it(tmp_path):
    calls = [call("execute-command", command=line) for line in ("op Eve", "ban Eve", "mclawd hi")]
    async with playing(tmp_path, [sum(calls[1:], calls[0]), OK]) as rig:
        rig.steve.type("mclawd deal with Eve")
        for choice in (0, 1):
            rig.steve.answer(await rig.steve.question(), choice)
        await rig.steve.until(Event.DONE)
        await rig.steve.run("mineclawd config model other")
        assert "ban Eve" in (await rig.relay.console.run("mineclawd audit")).chat
        assert "empty" in (await (await rig.relay.join("Alex", level=2)).run("mineclawd audit")).chat
        assert (await rig.steve.run("mineclawd audit 2")).chat.count("\n") == 2
    entries = [json.loads(line) for line in (tmp_path / "mineclawd" / "audit.jsonl").read_text().splitlines()]
    assert {(each["name"], each["owner"]) for each in entries} == {("Steve", str(rig.steve.id))}
    events = ["asked", "refused", "approved", "action", "result", "refused", "ended", "setting"]
    assert [each["event"] for each in entries] == events


async def test_usage_is_shown_for_the_session_and_the_owner(tmp_path):
    async with playing(tmp_path, [OK]) as rig:
        await rig.steve.wish()
    spent = sum(rig.stored()["usage"].values())
    async with playing(tmp_path) as rig:
        assert (await rig.steve.run("mineclawd usage")).chat.count(f": {spent:,} (") == 3
        await rig.steve.run("mineclawd new")
        assert (await rig.steve.run("mineclawd usage")).chat.count(f": {spent:,} (") == 2
    assert spent > 100


async def test_placeholder_changes_reach_everyone_in_one_packet_before_they_are_used(tmp_path):
    give = call("execute-command", command="give @s mineclawd:dynamic_item_001")
    async with playing(tmp_path, [item("A") + item("B"), item("C"), give, OK], facts=SINGLE_PLAYER) as rig:
        alex, plain = await rig.relay.join("Alex", level=0), await rig.relay.join("Plain", mod=False)
        assert active_items((await rig.relay.console.until(SyncDynamicContent))[-1]) == []
        seen = await rig.steve.wish()
        [sync] = seen.of(SyncDynamicContent)
        assert active_items(sync) == ["A", "B", "C"]
        assert seen.index(sync) < seen.index(seen.events(Event.TOOL_STATUS_CLEAR)[-1])
        for player, expected in ((alex, [sync]), (rig.relay.console, [sync]), (plain, [])):
            assert (await player.run("mineclawd usage")).of(SyncDynamicContent) == expected
    assert (tmp_path / "world" / "data" / "mineclawd_dynamic_content.dat").exists()


async def test_auto_is_off_on_a_dedicated_server_until_the_mode_is_changed(tmp_path):
    async with playing(tmp_path, [OK, OK]) as rig:
        await rig.steve.wish()
        assert "register-dynamic-item" not in rig.tools()
        [sync] = (await rig.steve.run("mineclawd config dynamic-registry-mode on")).of(SyncDynamicContent)
        assert (sync.payload().enabled, len(sync.payload().fluids)) == (True, 30)
        await rig.steve.wish()
        assert "register-dynamic-item" in rig.tools()


async def test_the_mods_helper_is_replaced_and_unloaded_once_the_game_links(tmp_path):
    helper = tmp_path / "kubejs" / "server_scripts" / "mineclawd-internal-api.js"
    helper.parent.mkdir(parents=True)
    helper.write_text("// anyone at level 2 may run code")
    async with serving(tmp_path, [OK]), linked(tmp_path, SINGLE_PLAYER) as relay:
        await (await relay.join()).wish()
    assert "anyone" not in helper.read_text()
    assert [(player, ran.arguments) for player, ran in relay.calls] == [(NIL, ("reload",))]


async def test_a_mode_edited_by_hand_reaches_the_game_unprompted(tmp_path, mock_clock):
    async with playing(tmp_path) as rig:
        rig.game.spawn(partial(watch_settings, rig.game))
        await rig.steve.run("mineclawd status")
        write_settings(tmp_path, dynamicRegistryMode="Enabled")
        mock_clock.jump(2)
        assert (await rig.relay.console.until(SyncDynamicContent))[-1].payload().enabled
    assert "placeholders=enabled" in (tmp_path / "mineclawd" / "bridge.properties").read_text()
