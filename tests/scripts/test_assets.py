import json

import pytest

from mineclawd_net.agent.asset_actions import give, teleport
from mineclawd_net.agent.game import Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.store.assets import Asset, Category
from mineclawd_net.wire.bridge import Method
from tests.scripts.bench import OWNER

UUID = "6e2d94b7-1f08-4c3a-8a55-d9b0371ce4f2"


async def test_an_update_merges_and_keeps_the_creating_session(bench):
    await bench.run("upsert-asset-record", category="Entity", name="Dolly", details="a\nb", entityX=0)
    bench.session_id = "ffff"
    result = await bench.run(
        "upsert-asset-record", id="dolly", category="entities", name="Dolly", summary="Pink", session_id=""
    )
    assert result.startswith("Updated entities-dolly")
    _, line = (await bench.run("list-assets")).split("\n")
    assert json.loads(line) == {
        "id": "entities-dolly",
        "category": "entities",
        "name": "Dolly",
        "summary": "Pink",
        "details": "a\nb",
        "entity_x": 0,
        "session_id": "1a2b",
    }
    assert await bench.run("list-assets", owner="Server") == "Asset records, newest first: 0"


async def test_a_long_list_is_paged(bench):
    records = [{"id": f"a{n}", "category": "commands", "details": "x" * 2000} for n in range(10)]
    bench.put(f"mineclawd/assets/{OWNER}.json", json.dumps({"assets": records}))
    first = await bench.run("list-assets")
    second = await bench.run("list-assets", page=2)
    assert (first.count('"id"'), second.count('"id"')) == (6, 4)


async def test_a_record_is_removed_by_name(bench):
    await bench.run("upsert-asset-record", category="commands", name="灯")
    assert await bench.run("remove-asset-record", reference="灯") == "Removed the record commands."
    with pytest.raises(UserError, match="No asset record"):
        await bench.run("remove-asset-record", id="灯")


def special(nbt="", item="minecraft:cake"):
    return Asset("cake", Category.SPECIAL_ITEMS, "Cake", special_item_id=item, special_item_nbt=nbt)


@pytest.mark.parametrize(
    ("asset", "item"),
    [
        (special("""{display:{Name:'"} 🍰 \\'"'}}"""), """minecraft:cake{display:{Name:'"} 🍰 \\'"'}}"""),
        (special('[custom_name="a]",\n  food={}]'), 'minecraft:cake[custom_name="a]",   food={}]'),
        (
            Asset("a", Category.ITEMS_BLOCKS_FLUIDS, "Cake", content_id="mineclawd:dynamic_fluid_007"),
            "mineclawd:dynamic_fluid_bucket_007",
        ),
    ],
)
async def test_give(bench, asset, item):
    assert await give(asset, "Alex", bench.game, bench.settings) == "Gave you Cake."
    assert (bench.game.calls, bench.game.levels) == ([("run_command", f"give Alex {item} 1")], {2})


@pytest.mark.parametrize(
    "asset",
    [
        special(item="stone 64"),
        special(item="stone{a:1}"),
        special(item=""),
        special(" 6400"),
        special("{} 64 {}"),
        special("{a:'}"),
        special("{a:1}'x'"),
        special("{a:'\0'}"),
        special("""{pages:['{"clickEvent":{"action":"run_command","value":"/op x"}}']}""", "written_book"),
        special("""{pages:['{"clickEvent":{"action":"run\\\\u005fcommand"}}']}""", "written_book"),
        special('{BlockEntityTag:{Command:"op x",auto:1b}}', "command_block"),
        special('[entity_data={id:"command_block_minecart","Command":"op x"}]', "pig_spawn_egg"),
        Asset("a", Category.COMMANDS, "A", content_id="stone"),
    ],
)
async def test_nothing_in_a_record_gets_into_the_command(bench, asset):
    with pytest.raises(UserError):
        await give(asset, "Alex", bench.game, bench.settings)
    assert bench.game.calls == []


async def test_rejected_item_data_falls_back_to_the_plain_item_and_says_so(bench):
    rejection = Outcome(True, 0, ("Bad",))
    gave = Outcome(lines=("Gave 1 [Cake] to Alex",))
    bench.game.answers[Method.RUN_COMMAND] = lambda line: rejection if "{" in line else gave
    assert "a plain minecraft:cake" in await give(special("{a:1}"), "Alex", bench.game, bench.settings)


async def test_teleport(bench):
    dolly = Asset("dolly", Category.ENTITIES, "Dolly", entity_uuid=UUID)
    assert await teleport(dolly, "Alex", bench.game, bench.settings) == "Teleported you to Dolly."
    for asset, player in [(dolly, "@a"), (Asset("a", Category.ENTITIES, "A", entity_uuid="@e"), "Alex")]:
        with pytest.raises(UserError):
            await teleport(asset, player, bench.game, bench.settings)
    assert bench.game.calls == [("run_command", f"tp Alex {UUID}")]
    bench.game.answers[Method.RUN_COMMAND] = lambda line: Outcome(True, 0, ("No entity was found",))
    with pytest.raises(UserError, match="No entity was found"):
        await teleport(dolly, "Alex", bench.game, bench.settings)
