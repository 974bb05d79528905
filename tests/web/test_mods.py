import json
import zipfile

import pytest
import trio

from mineclawd_net.agent.game import Outcome
from mineclawd_net.agent.tools.base import MAX_RESULT_CHARS
from mineclawd_net.agent.tools.mods import ListCommands, ListMods
from mineclawd_net.errors import UserError
from mineclawd_net.store import jars
from tests.web.rig import TableGame, context_for

FORGE = """
issueTrackerURL="https://example.org/bugs" # a comment
[[mods]]
modId="create"
displayName="Create"
version="${file.jarVersion}"
[[mods]]
modId="flywheel"
version="0.6"
"""
QUILT = {"quilt_loader": {"id": "qsl", "version": "7", "metadata": {"name": "Quilt Libraries"}}}
FABRIC = """\ufeff{"id": "lithium", "version": "0.11", "description": "two
lines", "contact": {"homepage": "https://modrinth.com/mod/lithium", "email": "a@example.org"}}"""
PLUGIN = "commands:\r\n  name: no\r\nname: 'Essentials' # ok\r\nversion: 2.20 # ok\r\nwebsite: https://example.org/#e\r\n"


def write_jar(path, files):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as jar:
        for name, text in files.items():
            jar.writestr(name, text)


async def test_a_stop_leaves_the_other_jars_unread(tmp_path, monkeypatch):
    for name in "abc":
        write_jar(tmp_path / "mods" / f"{name}.jar", {})
    read = []

    def stop_while_reading(path, *_):
        read.append(path.name)
        trio.from_thread.run_sync(request.cancel)
        return ()

    monkeypatch.setattr(jars, "_read_jar", stop_while_reading)
    with trio.CancelScope() as request:
        await ListMods().run(context_for(tmp_path))
    assert request.cancelled_caught and read == ["a.jar"]


async def test_jars_of_every_loader(tmp_path):
    manifest = "Manifest-Version: 1.0\r\nImplementation-Version: 0.5.1\r\n"
    contents = {
        "mods/a.jar": {"fabric.mod.json": FABRIC},
        "mods/b.JAR": {"quilt.mod.json": json.dumps(QUILT)},
        "mods/c.jar": {"META-INF/mods.toml": FORGE, "META-INF/MANIFEST.MF": manifest},
        "mods/d.jar": {"META-INF/neoforge.mods.toml": '[[mods]]\nmodId="jade"\nversion="${file.jarVersion}"'},
        "mods/off.jar.disabled": {"fabric.mod.json": '{"id": "off"}'},
        "plugins/e.jar": {"plugin.yml": PLUGIN, "fabric.mod.json": FABRIC},
        "plugins/f.jar": {"paper-plugin.yml": 'name: Maps\nversion: "1.0"'},
    }
    for name, files in contents.items():
        write_jar(tmp_path / name, files)
    assert (await ListMods().run(context_for(tmp_path))).splitlines() == [
        "Jars in mods/ and plugins/ (7):",
        "- create (Create) 0.5.1 https://example.org/bugs",
        "- Essentials 2.20 https://example.org/#e",
        "- flywheel 0.6 https://example.org/bugs",
        "- jade",
        "- lithium 0.11 https://modrinth.com/mod/lithium",
        "- Maps 1.0",
        "- qsl (Quilt Libraries) 7",
    ]


@pytest.mark.parametrize(
    "descriptor", [None, "{", "[]", "[" * 9_000, " " * 9_000_000 + '{"id": "a"}'], ids=range(5)
)
async def test_a_broken_jar_is_listed_by_name_until_it_is_replaced(tmp_path, descriptor):
    path = tmp_path / "mods" / "odd.jar"
    write_jar(path, {"fabric.mod.json": descriptor or ""})
    if descriptor is None:
        path.write_text("not a zip")
    assert (await ListMods().run(context_for(tmp_path))).endswith("\n- odd.jar (no readable metadata)")
    write_jar(path, {"fabric.mod.json": FABRIC})
    assert "- lithium" in await ListMods().run(context_for(tmp_path))


async def test_a_vanilla_server_has_none(tmp_path):
    assert await ListMods().run(context_for(tmp_path)) == "Jars in mods/ and plugins/ (0):\nnone"


async def test_the_games_own_list_comes_first(tmp_path):
    write_jar(tmp_path / "mods" / "a.jar", {"fabric.mod.json": FABRIC})
    game = TableGame(list_mods=["Zed\tZed\t1\t\thttps://example.org", "", "bare"])
    assert (
        await ListMods().run(context_for(tmp_path, game))
        == "Loaded mods (2):\n- bare\n- Zed 1 https://example.org"
    )


async def test_long_lists_are_paged(tmp_path):
    names = [f"command_number_{number:04}" for number in range(1_000)]
    context = context_for(tmp_path, TableGame(list_commands=names, list_mods=names))
    for tool in (ListCommands, ListMods):
        pages = [await tool(page=page).run(context) for page in (1, 2)]
        assert "call again with page=2" in pages[0]
        assert max(map(len, pages)) <= MAX_RESULT_CHARS
        assert [line.lstrip("-/ ") for page in pages for line in page.splitlines()[2:]] == names


@pytest.mark.parametrize(
    ("mod_id", "expected"),
    [
        ("", "/chunks /ftb_admin /ftbchunks /give /jei /jeiX /myftbchunksmap /We:jei"),
        ("FTBChunks", "/chunks /ftb_admin /ftbchunks /myftbchunksmap"),
        ("ftb chunks", "/chunks /ftb_admin /ftbchunks /myftbchunksmap"),
        ("jei", "/jei /We:jei"),
        ("absent", ""),
        ("?", ""),
    ],
)
async def test_commands_of_a_mod(tmp_path, mod_id, expected):
    names = ["give", "We:jei", "jei", "jeiX", "ftbchunks", "ftb_admin", "chunks", "myftbchunksmap", "give"]
    game = TableGame(list_commands=names, list_mods=["ftbchunks\tFTB Chunks\t1"])
    result = await ListCommands(mod_id).run(context_for(tmp_path, game))
    assert result.splitlines()[1:] == expected.split()


async def test_a_game_that_cannot_list(tmp_path):
    assert ListCommands.unavailable(context_for(tmp_path))
    game = TableGame(list_commands=Outcome(failed=True, lines=("Oops",)))
    with pytest.raises(UserError, match="Oops"):
        await ListCommands().run(context_for(tmp_path, game))
