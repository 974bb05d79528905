import os

import pytest

from mineclawd_net.agent.game import Outcome
from mineclawd_net.agent.kubejs.install import helper_source, install_helper, reload_helper
from mineclawd_net.errors import UserError
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.facts import Facts

HELPER = "kubejs/server_scripts/mineclawd-internal-api.js"
FILE_TOOLS = {"list-server-scripts", "read-server-script", "write-server-script", "delete-server-script"}


async def test_nothing_is_installed_without_kubejs(bench):
    assert not await install_helper(bench.gamedir, Facts())
    assert not (bench.root / "kubejs").exists()


async def test_the_mods_helper_is_replaced_even_without_kubejs(bench):
    path = bench.put(HELPER, "// the mod's")
    assert await install_helper(bench.gamedir, Facts())
    assert path.read_bytes() == helper_source()


async def test_the_helper_is_written_only_when_it_differs(bench):
    facts = bench.game.facts
    assert await install_helper(bench.gamedir, facts)
    assert not await install_helper(bench.gamedir, facts)
    bench.restart()
    assert not await install_helper(bench.gamedir, facts)
    path = bench.put(HELPER, "edited")
    assert await install_helper(bench.gamedir, facts)
    path.unlink()
    assert await install_helper(bench.gamedir, facts)
    await reload_helper(bench.game)
    assert bench.game.calls == [("run_command", "reload")]


def test_only_tools_that_can_work_are_offered(bench):
    always = {"list-assets", "upsert-asset-record", "remove-asset-record"}
    bench.game.facts = Facts()
    mods = bench.put("mods/kubejs-forge-2001.6.5.jar.disabled", "").parent
    os.utime(mods, (0, 0))
    assert bench.offered() == always | {"reload-game"}
    bench.put("kubejs/server_scripts/main.js", "")
    assert bench.offered() == always | {"reload-game"} | FILE_TOOLS
    bench.put("mods/KubeJS-neoforge-2101.7.1.jar", "")
    bench.game.answers[Method.SYNC_COMMAND_TREE] = None
    assert bench.offered() - always - FILE_TOOLS == {
        "reload-game",
        "apply-instant-server-script",
        "sync-command-tree",
    }
    bench.game.answers.clear()
    assert bench.offered() == always | FILE_TOOLS


async def test_a_game_that_tells_nothing_gets_the_script_tools(bench):
    script_tools = FILE_TOOLS | {"apply-instant-server-script"}
    bench.game.facts = Facts(minecraft="1.20.1")
    assert not bench.offered() & script_tools
    bench.game.facts = Facts()
    assert bench.offered() >= script_tools


async def test_with_no_jars_to_judge_by_the_folder_shows_kubejs(bench):
    bench.game.facts = Facts(minecraft="1.20.1", loader="fabric")
    (bench.root / "mods").mkdir()
    bench.put("kubejs/server_scripts/main.js", "")
    assert "apply-instant-server-script" in bench.offered()
    assert await install_helper(bench.gamedir, bench.game.facts)


async def test_a_script_whose_answer_is_lost_is_not_sent_again(bench):
    bench.game.answers[Method.RUN_COMMAND] = lambda line: Outcome(lines=("",))
    with pytest.raises(UserError, match="may have run"):
        await bench.run("apply-instant-server-script", code="1")
    assert len(bench.game.calls) == 1
    assert (await bench.undo()).irreversible == ["the instant script 1"]
