import re

import pytest

from mineclawd_net.agent.tools.base import MAX_RESULT_CHARS
from mineclawd_net.errors import UserError
from mineclawd_net.store.scripts import MAX_SCRIPT_BYTES

FOLDER = "kubejs/server_scripts/mineclawd"


async def test_write_list_read_delete(bench):
    assert await bench.run("list-server-scripts") == "Scripts: 0"
    await bench.run("write-server-script", path="commands/灯.js", content="// 🧊\n")
    assert "only files that end in .js" in await bench.run("write-server-script", path="B", content="")
    listing = await bench.run("list-server-scripts")
    assert re.fullmatch(r"Scripts: 2\n- B \(0 bytes.*\n- commands/灯.js \(8 bytes, modified 2.*Z\)", listing)
    assert await bench.run("read-server-script", path="commands/灯.js") == "// 🧊\n"
    assert await bench.run("read-server-script", path="B") == "B is empty."
    await bench.run("delete-server-script", path="commands/灯.js")
    for tool in ("read-server-script", "delete-server-script"):
        with pytest.raises(UserError, match="There is no script"):
            await bench.run(tool, path="commands/灯.js")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("v1..2.js", "v1..2.js"),
        ("..hidden/a.js", "..hidden/a.js"),
        (" /a\\b.js ", "a/b.js"),
        ("./a//b.js", "a/b.js"),
        (f"{FOLDER}/a.js", "a.js"),
    ],
)
async def test_harmless_paths_work(bench, path, name):
    await bench.run("write-server-script", path=path, content="x")
    assert bench.script(name).read_text() == "x"


@pytest.mark.parametrize(
    "path",
    ["", "/", ".", "..", "../a.js", "a/../../b.js", "..\\a.js", "C:/a.js", "a.js:stream", "a\0.js", "a\nb.js",
     "nul.js", ".. /a.js", "a.js.", "x" * 300, f"{FOLDER}/../a.js"],
)  # fmt: skip
async def test_other_paths_are_refused(bench, path):
    for tool in ("write-server-script", "read-server-script", "delete-server-script"):
        with pytest.raises(UserError, match="path"):
            await bench.run(tool, path=path, content="x")
    assert list(bench.root.iterdir()) == []


@pytest.mark.parametrize(
    "path", ["file.js", "folder/secret.txt", "folder/new.js", "dangling.js", "loop/a.js"]
)
async def test_symbolic_links_lead_nowhere(bench, path):
    secret = bench.put("outside/secret.txt", "secret")
    folder = bench.put(f"{FOLDER}/a.js", "").parent
    (folder / "file.js").symlink_to(secret)
    (folder / "folder").symlink_to(secret.parent)
    (folder / "dangling.js").symlink_to(secret.with_name("absent"))
    (folder / "loop").symlink_to(folder / "loop")
    for tool in ("write-server-script", "read-server-script", "delete-server-script"):
        with pytest.raises(UserError, match="symbolic link"):
            await bench.run(tool, path=path, content="x")
    assert [each.read_text() for each in secret.parent.iterdir()] == ["secret"]
    assert (await bench.run("list-server-scripts")).startswith("Scripts: 1\n")


async def test_the_whole_folder_may_be_linked_elsewhere(bench, tmp_path):
    (tmp_path / "pack").mkdir()
    (bench.root / "kubejs").symlink_to(tmp_path / "pack")
    await bench.run("write-server-script", path="a.js", content="x")
    assert (tmp_path / "pack/server_scripts/mineclawd/a.js").read_text() == "x"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_script_saved_on_windows_reads_well(bench, encoding):
    bench.put(f"{FOLDER}/a.js", "// é\r\nx()\r\n".encode(encoding))
    assert await bench.run("read-server-script", path="a.js") == "// é\nx()\n"


@pytest.mark.parametrize("text", ["let é = 1\n" * 5000, "x" * 40_000], ids=["lines", "one line"])
async def test_pages_add_up_to_the_script(bench, text):
    bench.put(f"{FOLDER}/a.js", text)
    count = int(re.match(r"Page 1 of (\d+)", await bench.run("read-server-script", path="a.js"))[1])
    results = [await bench.run("read-server-script", path="a.js", page=n + 1) for n in range(count)]
    assert max(map(len, results)) <= MAX_RESULT_CHARS
    assert "".join(result.partition("\n")[2] for result in results) == text
    with pytest.raises(UserError, match="no page"):
        await bench.run("read-server-script", path="a.js", page=count + 1)


async def test_what_cannot_be_a_script_is_left_alone(bench):
    bench.put(f"{FOLDER}/folder/huge.js", "x" * (MAX_SCRIPT_BYTES + 1))
    refusals = {"folder": "not a file", "folder/huge.js": "left alone", "folder/huge.js/a.js": "Could not"}
    for path, reason in refusals.items():
        with pytest.raises(UserError, match=reason):
            await bench.run("write-server-script", path=path, content="x")
    with pytest.raises(UserError, match="the limit is"):
        await bench.run("write-server-script", path="a.js", content="x" * (MAX_SCRIPT_BYTES + 1))
    assert bench.script("folder/huge.js").stat().st_size == MAX_SCRIPT_BYTES + 1
