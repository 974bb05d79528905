"""Player settings, souls, assets, token use and the audit log."""

import os

import msgspec
import pytest
import trio

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Usage
from mineclawd_net.redaction import MASK
from mineclawd_net.store import audit
from mineclawd_net.store.assets import Asset, Category
from mineclawd_net.store.audit import AuditEntry
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.players import parse_boolean, parse_target
from tests.store.samples import PIP, put, read, upsert


@pytest.fixture
def syncs(monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", calls.append)
    return calls


async def test_player_settings_keep_what_differs_from_the_default(tmp_path):
    stored = {"requestBroadcastTargets": {"A": "Everyone", "b": "?"}, "assistiveTouchEnabled": 1, "new": 2}
    path = put(tmp_path / "mineclawd/player-settings.json", stored)
    players = GameDir(tmp_path).players
    assert [players.broadcast_target(each) for each in "abc"] == ["all", "self", "self"]
    await players.set_broadcast_target("a", parse_target("only me"))
    await players.set_broadcast_target("b", parse_target("ALL_OPS"))
    await players.set_assistive_touch("a", parse_boolean("Off"))
    assert read(path) == {
        "requestBroadcastTargets": {"b": "ops"},
        "assistiveTouchEnabled": {"a": False},
        "new": 2,
    }
    assert [GameDir(tmp_path).players.assistive_touch(each) for each in "ab"] == [False, True]
    with pytest.raises(UserError, match="self, all or ops"):
        parse_target("nobody")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_souls_are_chosen_by_name_in_any_case(game, encoding):
    put(game.home / "souls/Old Café.MD", "é\r\ntwo\r\n".encode(encoding))
    assert game.souls.names() == ["default", "Old Café", "yuki"]
    await game.souls.select("a", "old CAFÉ")
    assert msgspec.structs.astuple(game.souls.active("a")) == ("Old Café", "é\ntwo")
    assert game.souls.active("b").name == "default"
    (game.home / "souls/Old Café.MD").unlink()
    assert game.souls.active("a").name == "default"


async def test_a_soul_that_cannot_be_used_is_refused(game):
    put(game.home / "souls/latin.md", "a\né".encode("cp1252"))
    put(game.home / "souls/huge.md", "x" * 200_000)
    for name, complaint in (("../souls/yuki", "Choose one of"), ("latin", "line 2"), ("huge", "larger")):
        with pytest.raises(UserError, match=complaint):
            await game.souls.select("a", name)
    assert game.souls.active("a").name == "default"


def test_a_choice_of_yuki_made_in_the_mod_holds(modded):
    assert "snow fox" in modded.souls.active("a90d47e2-15bc-3e68-8f30-6b2277c4e5d9").text


def test_stock_souls_are_never_overwritten(tmp_path):
    yuki = put(tmp_path / "mineclawd/souls/yuki.md", "mine")
    with GameDir(tmp_path):
        assert (yuki.read_text(), yuki.with_name("default.md").read_text()) == ("mine", "")


async def test_the_mods_assets_are_listed_newest_first(modded):
    ids = [asset.id for asset in await modded.assets.list(PIP)]
    assert ids == [
        "items_blocks_fluids-rink",
        "entities-dolly",
        "special_items",
        "commands-lamp",
        "night-vote",
    ]
    assert (await modded.assets.find(PIP, " NIGHT VOTE ")).category is Category.GAME_MECHANICS
    assert (await modded.assets.find(PIP, "生日蛋糕")).id == "special_items"
    assert await modded.assets.find(PIP, "") is None
    assert await modded.assets.list("Server") == []


async def test_an_upsert_merges_and_can_be_taken_back(modded):
    path = modded.home / f"assets/{PIP}.json"
    original = read(path)["assets"]
    original[3]["colour"] = "pink"
    original.append({"id": "future", "category": "biomes"})
    put(path, {"assets": original, "version": 2})

    before, after = await upsert(modded, PIP, {"id": "Dolly", "entity_y": 0, "summary": None})
    changed = {"category": "ENTITIES", "entityY": 0.0, "updatedAt": after.updated_at}
    assert read(path) == {"assets": [*original[:3], original[3] | changed, *original[4:]], "version": 2}

    before, after = msgspec.json.decode(msgspec.json.encode([before, after]), type=list[Asset])
    assert await modded.assets.swap(PIP, after, before)
    assert await modded.assets.remove(PIP, "dolly") == before
    assert await modded.assets.swap(PIP, None, before)
    assert original[3] | {"category": "ENTITIES"} in read(path)["assets"]

    await upsert(modded, PIP, {"id": "dolly", "summary": "edited since"})
    assert not await modded.assets.swap(PIP, before, None)
    assert (await modded.assets.find(PIP, "dolly")).summary == "edited since"


async def test_new_assets_get_distinct_ids_and_the_mods_limits(game):
    fields = {"category": "Game Mechanic", "name": "🧊 A very long name " * 9, "content_id": "A:B"}
    assert (await game.assets.plan("a", fields))[0] is None
    for _ in range(2):
        await upsert(game, "a", fields)
    second, first = await game.assets.list("a")
    assert (first.id, second.id) == ("game_mechanics-a-very-long-name", "game_mechanics-a-very-long-nam-2")
    assert (len(first.name.encode("utf-16-le")) <= 200, first.content_id) == (True, "a:b")
    for bad, complaint in (
        ({"category": "x"}, "ENTITIES"),
        ({"name": " "}, "name"),
        ({"entity_uuid": "x"}, "UUID"),
    ):
        with pytest.raises(UserError, match=complaint):
            await upsert(game, "a", fields | bad)


async def test_assets_edited_by_hand_can_be_changed(game):
    typed = "\ufeff{assets: [ // mine\r\n{id: 'Pig', category: 'Entity', entityX: NaN, entityY: '64'},]}"
    put(game.home / "assets/a.json", typed)
    await upsert(game, "a", {"category": "commands", "name": "n"})
    assert await game.assets.find("a", "pig") == Asset("pig", Category.ENTITIES, "pig", entity_y=64.0)


async def test_shared_assets_are_seen_by_all_and_changed_where_they_are(game):
    path = put(game.home / "assets/global.json", {"assets": [{"id": "lamp", "category": "commands"}]})
    await upsert(game, "a", {"id": "lamp", "command": "/lamp"})
    await upsert(game, "global", {"category": "commands", "name": "Private"})
    assert [(asset.name, asset.command) for asset in await game.assets.list("b")] == [("lamp", "/lamp")]
    await game.assets.remove("b", "lamp")
    assert read(path) == {"assets": []}


@pytest.mark.parametrize("name", ["player-settings.json", "usage.json", "assets/a.json", "bridge.properties"])
async def test_a_damaged_file_is_set_aside_and_reported(tmp_path, name):
    path = put(tmp_path / "mineclawd" / name, '{"a": [')
    with GameDir(tmp_path) as game:
        await upsert(game, "a", {"category": "commands", "name": "n"})
    [notice] = game.notices
    assert str(path) in notice
    assert path.with_name(f"{path.name}.damaged").read_text() == '{"a": ['


async def test_usage_survives_a_restart_and_today_ends_at_midnight(game, monkeypatch):
    day_ms = 86_400_000
    monkeypatch.setattr(ambient, "now_ms", lambda: day_ms - 1)
    game.usage.add("a", Usage(1, 2))
    game.usage.add("a", Usage(10, 20))
    await game.usage.flush()
    usage = GameDir(game.root).usage
    assert (usage.today("a"), usage.today("b")) == (Usage(11, 22), Usage())

    monkeypatch.setattr(ambient, "now_ms", lambda: day_ms)
    assert usage.today("a") == Usage()
    usage.add("a", Usage(1, 1))
    assert (usage.today("a"), usage.total("a")) == (Usage(1, 1), Usage(12, 23))


def entry(number, owner="a", detail=""):
    return AuditEntry(number, owner, "Pip", "r1", "action", "execute-command", detail)


async def test_a_crowd_shares_its_writes(game, syncs):
    async def finish(number):
        game.usage.add(str(number), Usage(number, 0))
        await game.usage.flush()
        await game.audit.append(entry(number))

    async with trio.open_nursery() as nursery:
        for number in range(1000):
            nursery.start_soon(finish, number)
    assert len(syncs) < 20
    again = GameDir(game.root)
    assert [again.usage.total(str(number)).total for number in range(1000)] == list(range(1000))
    assert sorted(each.at for each in await again.audit.latest(2000)) == list(range(1000))


async def test_the_audit_log_is_read_from_its_end(game, monkeypatch, syncs):
    monkeypatch.setattr(audit, "BLOCK_BYTES", 50)
    assert await game.audit.latest(5) == []
    for number in range(20):
        await game.audit.append(entry(number, "ab"[number % 2], "é\n" * 10 * number))
    assert [each.at for each in await game.audit.latest(3)] == [17, 18, 19]
    assert [each.at for each in await game.audit.latest(99, "a")] == list(range(0, 20, 2))


async def test_the_audit_log_survives_a_torn_line_and_holds_no_secret(game):
    await game.audit.append(entry(1))
    with (game.home / "audit.jsonl").open("ab") as file:
        file.write(b'{"at":2,"owner":"\xc3')
    assert await game.audit.latest(5) == [entry(1)]
    await game.audit.append(entry(3, detail=f"say {game.identity[1]}\ud83d"))
    assert await game.audit.latest(5) == [entry(1), entry(3, detail=f"say {MASK}?")]
