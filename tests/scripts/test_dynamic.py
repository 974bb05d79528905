import gzip
import json
import struct

import pytest
import trio

from mineclawd_net.agent.game import Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.store import nbt
from mineclawd_net.store.settings import Settings
from mineclawd_net.text import units
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.facts import Facts

FILE = "data/mineclawd_dynamic_content.dat"
LATER = {
    "item": {"throw_speed": 1.2345678, "throw_inaccuracy": 1.2345678, "throw_cooldown_ticks": 1200,
             "consume_on_throw": False, "max_count": 16, "use_action": "toot_horn", "use_time_ticks": 72000,
             "glint_mode": "material"},
    "block": {"friction": 0.98, "velocity_multiplier": 1.2345678, "jump_velocity_multiplier": 1.2345678,
              "blast_resistance": 1200.0, "use_material_sounds": False},
    "fluid": {"tick_rate": 200, "flow_speed": 16, "level_decrease_per_block": 2, "blast_resistance": 1200.0,
              "infinite": False, "color": "#33AAFF"},
}  # fmt: skip


def java_string(text):
    """As `DataOutput.writeUTF` makes it: each UTF-16 unit encoded by itself."""
    halves = struct.unpack(f">{units(text)}H", text.encode("utf-16-be"))
    data = "".join(map(chr, halves)).encode("utf-8", "surrogatepass")
    return struct.pack(">H", len(data)) + data


VERSION_TAG = b"\x03" + java_string("DataVersion") + struct.pack(">i", 3465)


def saved(payload, other_tags=VERSION_TAG):
    """The file, encoded with no NBT library."""
    text = payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False, separators=",:")
    data = b"\x0a" + java_string("data") + b"\x08" + java_string("payload") + java_string(text) + b"\0"
    return b"\x0a\0\0" + data + other_tags + b"\0"


@pytest.mark.parametrize(
    ("mode", "facts", "is_on"),
    [
        ("auto", Facts(), False),
        ("auto", Facts(dedicated=False), True),
        ("enabled", Facts(), True),
        ("enabled", Facts(placeholders=False), False),
        ("disabled", Facts(dedicated=False), False),
    ],
)
async def test_modes(bench, mode, facts, is_on):
    bench.settings, bench.game.facts = Settings(dynamic_registry_mode=mode), facts
    payload = await bench.payload()
    assert payload["enabled"] is is_on
    assert [len(payload[key]) for key in ("items", "blocks", "fluids")] == [30 * is_on] * 3
    assert sum("dynamic" in name for name in bench.offered()) == 8 * is_on
    assert list(bench.root.iterdir()) == []


async def test_a_registration_is_on_disk_as_the_game_would_save_it(bench):
    result = await bench.run(
        "register-dynamic-item", name=" Ice\n🧊\x01", material_item="Snowball", throwable="true"
    )
    assert "mineclawd:dynamic_item_001" in result
    payload = await bench.payload()
    assert payload["items"][:2] == [
        {
            "slot": 1,
            "active": True,
            "name": "Ice 🧊",
            "material_item": "minecraft:snowball",
            "throwable": True,
        },
        {
            "slot": 2,
            "active": False,
            "name": "Dynamic Item 002",
            "material_item": "minecraft:stick",
            "throwable": False,
        },
    ]
    assert gzip.decompress((bench.root / "world" / FILE).read_bytes()) == saved(payload)
    bench.restart()
    assert await bench.payload() == payload


@pytest.mark.parametrize("kind", LATER)
async def test_update_keeps_what_it_does_not_name_and_unregister_resets(bench, kind):
    empty = await bench.payload()
    await bench.run(f"register-dynamic-{kind}", name="A", slot=7, **LATER[kind])
    await bench.run(f"update-dynamic-{kind}", slot="7", name="B")
    assert (await bench.payload())[f"{kind}s"][6].items() >= (LATER[kind] | {"name": "B"}).items()
    assert f"{kind}s: 1/30 active\n- slot 7, mineclawd:dynamic_{kind}_007" in await bench.run(
        "list-dynamic-content"
    )
    await bench.run("unregister-dynamic-content", type=f"{kind.upper()}S", slot=7)
    assert "already free" in await bench.run("unregister-dynamic-content", type=kind, slot=7)
    assert await bench.payload() == empty


async def test_values_are_clamped_and_a_cleared_colour_is_left_out(bench):
    await bench.run("register-dynamic-item", name="🧊" * 50, throw_speed=99, max_count=-3, glint_mode=True)
    await bench.run("register-dynamic-fluid", name="A", color="33aaff", flow_speed=0)
    payload = await bench.payload()
    wanted = {"name": "🧊" * 40, "throw_speed": 4, "max_count": 0, "glint_mode": "true"}
    assert payload["items"][0].items() >= wanted.items()
    assert payload["fluids"][0].items() >= {"color": "#33AAFF", "flow_speed": 1}.items()
    await bench.run("update-dynamic-fluid", slot=1, color="default")
    assert "color" not in (await bench.payload())["fluids"][0]


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("register-dynamic-item", {"slot": 1}, 'holds "Mine"'),
        ("register-dynamic-item", {"slot": 31}, "from 1 to 30"),
        ("register-dynamic-item", {"name": " "}, "needs a name"),
        ("register-dynamic-item", {"material_item": "create:wrench"}, "vanilla"),
        ("register-dynamic-item", {"use_action": "juggle"}, "toot_horn"),
        ("register-dynamic-block", {"material_block": "air"}, "other than air"),
        ("register-dynamic-block", {"friction": "nan"}, "a number"),
        ("register-dynamic-fluid", {"material_fluid": "empty"}, "water, lava"),
        ("register-dynamic-fluid", {"color": "blue"}, "hex digits"),
        ("update-dynamic-item", {"slot": 2}, "is free"),
        ("unregister-dynamic-content", {"type": "mob", "slot": 1}, "item, block or fluid"),
        ("unregister-dynamic-content", {"type": "item", "slot": 0}, "from 1 to 30"),
    ],
)
async def test_refusals_change_nothing(bench, tool, arguments, reason):
    await bench.run("register-dynamic-item", name="Mine")
    before = await bench.gamedir.dynamic.payload(bench.settings, bench.game.facts)
    with pytest.raises(UserError, match=reason):
        await bench.run(tool, **{"name": "A"} | arguments)
    assert await bench.gamedir.dynamic.payload(bench.settings, bench.game.facts) is before


async def test_the_game_checks_materials_and_gives_friction(bench):
    bench.game.answers[Method.DESCRIBE_ID] = lambda kind, name: Outcome(
        (kind, name) != ("block", "minecraft:ice"), 1, ("friction=0.98",)
    )
    with pytest.raises(UserError, match="no block called minecraft:ize"):
        await bench.run("register-dynamic-block", name="A", material_block="ize")
    await bench.run("register-dynamic-block", name="A", material_block="ice")
    await bench.run("register-dynamic-block", name="B", material_block="ice", friction=0)
    assert [block["friction"] for block in (await bench.payload())["blocks"][:3]] == [0.98, 0, 0.6]


async def test_owners_at_once_get_a_slot_each(bench):
    async def register(number):
        await bench.run("register-dynamic-item", owner=f"owner{number}", name=str(number))

    async with trio.open_nursery() as nursery:
        for number in range(30):
            nursery.start_soon(register, number)
    bench.restart()
    assert sorted(int(item["name"]) for item in (await bench.payload())["items"]) == list(range(30))
    with pytest.raises(UserError, match="All 30 item slots"):
        await register(30)


def crowded(name, count=30):
    slots = range(1, count + 1)
    return {"enabled": True} | {
        f"{kind}s": [{"slot": slot, "active": True, "name": name} | later for slot in slots]
        for kind, later in LATER.items()
    }


async def test_a_change_that_would_not_fit_the_packet_is_refused(bench):
    bench.put(f"world/{FILE}", gzip.compress(saved(crowded('"' * 80, 25))))
    with pytest.raises(UserError, match="Shorten some names"):
        for kind in [*LATER] * 5:
            await bench.run(f"register-dynamic-{kind}", name='"' * 80, **LATER[kind])
    payload = await bench.gamedir.dynamic.payload(bench.settings, bench.game.facts)
    assert 32_000 < units(payload) <= 32_767


async def test_a_file_that_the_mod_overfilled_is_sent_with_shorter_names_and_can_be_mended(bench):
    path = bench.put(f"world/{FILE}", gzip.compress(saved(crowded('"' * 80))))
    await bench.run("update-dynamic-item", slot=1, name="Short")
    assert (await bench.payload())["items"][1]["name"] == '"' * 20
    assert json.loads(nbt.read_string(path.read_bytes(), "payload"))["items"][1]["name"] == '"' * 80


async def test_a_payload_of_over_32_kb_is_read_and_written(bench):
    bench.put(f"world/{FILE}", gzip.compress(saved(crowded("氷" * 80))))
    await bench.run("update-dynamic-item", slot=1, name="水")
    bench.restart()
    assert [item["name"] for item in (await bench.payload())["items"][:2]] == ["水", "氷" * 80]


async def test_other_tags_and_keys_survive_and_bad_values_give_way(bench):
    tags = (
        b"\x03"
        + java_string("DataVersion")
        + struct.pack(">i", 3955)
        + b"\x02"
        + java_string("n")
        + b"\xff\xfe"
    )
    fluid = {"slot": 2, "active": True, "name": "Goo", "material_fluid": "x:y", "color": "none", "glow": [1]}
    stored = {"enabled": True, "items": None, "fluids": [7, {"slot": 99}, {"slot": []}, fluid], "version": 2}
    path = bench.put(f"world/{FILE}", gzip.compress(saved(stored, tags)))
    await bench.run("update-dynamic-fluid", slot=2, name="Slime")
    known = {"slot": 2, "active": True, "name": "Slime", "material_fluid": "minecraft:water"}
    assert (await bench.payload())["fluids"][1] == known
    stored = json.loads(nbt.read_string(path.read_bytes(), "payload"))
    assert (stored["version"], stored["fluids"][1]) == (2, known | {"glow": [1]})
    assert gzip.decompress(path.read_bytes()).endswith(tags + b"\0")


@pytest.mark.parametrize("stored", ["", crowded("A") | {"enabled": False}], ids=["blank", "off"])
async def test_a_blank_or_disabled_payload_is_all_defaults(bench, stored):
    bench.put(f"world/{FILE}", gzip.compress(saved(stored)))
    assert not (await bench.payload())["items"][0]["active"]
    assert bench.gamedir.notices == []


@pytest.mark.parametrize(
    "damaged",
    [
        b"",
        b"not gzip",
        gzip.compress(saved("{}"), mtime=0)[:-12],
        *(
            gzip.compress(data, mtime=0)
            for data in (
                saved("{}")[:20],
                saved("{"),
                saved("[]"),
                b"\x0a\0\0\0",
                b"\x0a\0\0\x7f",
                b"\x0a\0\0" * 9999,
            )
        ),
    ],
    ids=range(9),
)
async def test_a_damaged_file_is_set_aside(bench, damaged):
    path = bench.put(f"world/{FILE}", damaged)
    await bench.run("register-dynamic-item", name="A")
    assert path.with_suffix(".dat.damaged").read_bytes() == damaged
    assert len(bench.gamedir.notices) == 1


async def test_each_world_has_its_own_content(bench):
    bench.put("server.properties", "level-name=isle\n")
    await bench.run("register-dynamic-item", name="Isle")
    bench.tell(world="saves\\New World")
    await bench.run("register-dynamic-item", name="New")
    assert (await bench.payload())["items"][0]["name"] == "New"
    assert (bench.root / "isle" / FILE).exists()
    assert (bench.root / "saves/New World" / FILE).exists()


@pytest.mark.parametrize("world", ["..", "saves/../../other", "..\\other", "{tmp}/other", "a\0b"])
async def test_the_world_stays_inside_the_gamedir(bench, tmp_path, world):
    bench.tell(world=world.format(tmp=tmp_path))
    with pytest.raises(UserError, match="not inside the gameDir"):
        await bench.run("register-dynamic-item", name="A")
    assert list(tmp_path.rglob("*")) == [bench.root]
