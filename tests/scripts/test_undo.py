import json

import pytest
import trio

from mineclawd_net.errors import UserError
from mineclawd_net.store import undo
from mineclawd_net.store.undo import Undone
from tests.scripts.bench import OWNER
from tests.store.samples import upsert

JOURNAL = f"mineclawd/undo/{OWNER}.jsonl"
BY_HAND = b"\xef\xbb\xbf// by hand\r\n\xff"


async def write(bench, content, path="a.js", **more):
    await bench.run("write-server-script", path=path, content=content, **more)


async def state(bench):
    scripts = {path.name: path.read_bytes() for path in bench.script("").iterdir()}
    return scripts, await bench.payload(), await bench.gamedir.assets.list(OWNER)


async def prepare(bench):
    for name in ("changed.js", "deleted.js"):
        bench.put(bench.script(name), BY_HAND)
    record = {"id": "old", "category": "commands", "name": "Old", "createdAt": 5, "theirs": {"b": 1, "a": 2}}
    bench.put("mineclawd/assets/global.json", json.dumps({"assets": [record]}))
    return await state(bench)


async def change_everything(bench):
    await write(bench, "1", "changed.js")
    await write(bench, "2", "changed.js")
    await write(bench, "3", "new.js")
    await bench.run("delete-server-script", path="deleted.js")
    await bench.run("register-dynamic-block", name="Rink", friction=0.98)
    await bench.run("update-dynamic-block", slot=1, name="Ice")
    await bench.run("upsert-asset-record", category="blocks", name="Rink", entity_x=1)
    await bench.run("remove-asset-record", id="old")


async def test_a_whole_request_is_reverted_after_a_restart(bench):
    before = await prepare(bench)
    await change_everything(bench)
    await bench.gamedir.undo.note(OWNER, "r1", "/time set\nnight")
    bench.restart()
    assert await bench.undo("Server") is None
    assert await bench.undo() == Undone(
        reverted=[
            "the script changed.js",
            "the script new.js",
            "the script deleted.js",
            "the placeholder mineclawd:dynamic_block_001",
            "the asset record items_blocks_fluids-rink",
            "the asset record old",
        ],
        kept=[],
        irreversible=["/time set night"],
        scripts_changed=True,
    )
    assert await state(bench) == before
    assert await bench.undo() is None


async def test_each_undo_goes_one_request_further_back(bench):
    states = [await prepare(bench)]
    for number, verb in enumerate(["register", "update", "update"]):
        bench.request_id = f"r{number}"
        await write(bench, str(number))
        await bench.run(f"{verb}-dynamic-fluid", slot=3, name=str(number), color="00ff00")
        await bench.run("upsert-asset-record", id="old", category="commands", name=str(number))
        states.append(await state(bench))
    for earlier in reversed(states[:-1]):
        assert (await bench.undo()).kept == []
        assert await state(bench) == earlier


async def test_later_edits_are_spared(bench):
    await prepare(bench)
    await change_everything(bench)
    for name in ("changed.js", "new.js", "deleted.js"):
        bench.script(name).write_text("later")
    await bench.run("update-dynamic-block", owner="Server", slot=1, name="Theirs")
    await upsert(bench.gamedir, OWNER, {"id": "Rink", "summary": "later"})
    scripts, payload, _ = await state(bench)
    undone = await bench.undo()
    assert undone.reverted == ["the asset record old"]
    assert [text.endswith("(it was edited since)") for text in undone.kept] == [True] * 5
    assert not undone.scripts_changed
    assert (await state(bench))[:2] == (scripts, payload)


async def test_an_edit_in_the_middle_of_a_request_comes_back(bench):
    await write(bench, "first")
    bench.script("a.js").write_text("by hand")
    await write(bench, "second")
    undone = await bench.undo()
    assert (undone.kept, undone.scripts_changed) == (
        ["the script a.js (back to an edit made meanwhile)"],
        True,
    )
    assert bench.script("a.js").read_text() == "by hand"


async def test_a_script_that_became_a_link_is_not_followed(bench):
    bench.put(bench.script("a.js"), "old")
    await write(bench, "new")
    bench.script("a.js").unlink()
    bench.script("a.js").symlink_to(bench.put("ops.json", "new"))
    assert "symbolic link" in (await bench.undo()).kept[0]
    assert (bench.root / "ops.json").read_text() == "new"


async def test_scripts_need_leave(bench):
    journal = bench.gamedir.undo
    await write(bench, "x")
    await journal.note(OWNER, "r2", "/say hi")
    assert await journal.revert(OWNER, may_change_scripts=False) == Undone([], [], ["/say hi"], False)
    with pytest.raises(UserError, match="level 4"):
        await journal.revert(OWNER, may_change_scripts=False)
    assert (await bench.undo()).reverted == ["the script a.js"]


@pytest.mark.parametrize("writes", range(15))
async def test_a_request_that_fails_at_any_write_can_be_undone(bench, disk, writes):
    before = await prepare(bench)
    disk.writes_left = writes
    with pytest.raises(UserError, match="No space left"):
        await change_everything(bench)
    await bench.gamedir.undo.note(OWNER, "r1", "/say a note that fails stops nothing")
    disk.writes_left = None
    seen = await state(bench)
    bench.restart()
    assert await state(bench) == seen
    await write(bench, "the journal goes on after a torn line")
    assert (await bench.undo()).kept == []
    assert await state(bench) == before


@pytest.mark.parametrize("writes", range(5))
async def test_an_undo_that_fails_at_any_write_can_be_repeated(bench, disk, writes):
    before = await prepare(bench)
    await change_everything(bench)
    disk.writes_left = writes
    with pytest.raises(UserError, match="No space left"):
        await bench.undo()
    disk.writes_left = None
    bench.restart()
    undone = await bench.undo()
    assert (len(undone.reverted), undone.scripts_changed) == (6, True)
    assert await state(bench) == before


async def test_a_change_that_has_begun_outlasts_a_stop(bench):
    with trio.CancelScope() as stop:
        async with bench.gamedir.undo.changing(OWNER, "r1") as change:
            stop.cancel()
            await change(undo.Kind.SCRIPT, ("a.js",), b"x")
    assert bench.script("a.js").read_text() == "x"


async def test_the_journal_is_bounded_and_says_what_it_dropped(bench, monkeypatch):
    monkeypatch.setattr(undo, "MAX_JOURNAL_BYTES", 10_000)
    for number in range(300):
        await bench.gamedir.undo.note(OWNER, "r0", f"/say {number}")
        assert (bench.root / JOURNAL).stat().st_size <= 10_000
    await write(bench, "x")
    assert (await bench.undo()).reverted == ["the script a.js"]
    first, *_, last = (await bench.undo()).irreversible
    assert ("no longer fit" in first, last) == (True, "/say 299")


async def test_a_note_holds_no_secret(bench):
    bench.gamedir.redact.learn(["sk-0123456789abcdef"])
    await bench.gamedir.undo.note("..", "r1", "/say sk-0123456789abcdef")
    (journal,) = (bench.root / "mineclawd/undo").iterdir()
    assert "0123456789" not in journal.read_text()
