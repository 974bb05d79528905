import os

import pytest
import trio

from mineclawd_net import threads
from mineclawd_net.agent.game import Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.wire.bridge import Method

LOG = "logs/kubejs/server.log"
START = "[18:11:38] [INIT] KubeJS 2001.6.5-build.16; MC 2001 forge\n[18:11:38] [INIT] Loaded plugins:\n"
LOADED = "[18:11:39] [INFO] Loaded 2/2 KubeJS server scripts in 0.3 s with 0 errors and 0 warnings\n"
END = "[18:11:43] [INFO] Server resource reload complete!\n"
OLD_ERROR = "[17:00:00] [ERROR] ! mineclawd/old.js#1: long fixed\n"
ERRORS = """\
[18:11:38] [ERROR] ! mineclawd/lamp.js#4: missing ; before statement
[18:11:38] [ERROR] ! …rhino.EvaluatorException: missing ; before statement (server_scripts:mineclawd/lamp.js#4)
[18:11:38] [ERROR] !   at …rhino.Parser.parse(Parser.java:58)
[18:11:38] [ERROR] !   at server_scripts:mineclawd/lamp.js:4
[18:11:38] [INFO] main.js#2: this exception failed, says a script
[18:11:38] [WARN] Recipe kubejs:lamp has no result
[18:11:38] [ERROR] ! mineclawd/ore.js#9: Error in 'ServerEvents.recipes': TypeError: no
second line
"""  # noqa: E501


@pytest.fixture
def clock(autojump_clock, monkeypatch):
    """Virtual time, which would otherwise jump ahead while a thread reads the log."""

    async def inline(work, *arguments):
        return work(*arguments)

    monkeypatch.setattr(threads, "run", inline)
    return autojump_clock


def logging(bench, text, method=Method.RUN_COMMAND, outcome=None):
    def reload(*_):
        os.utime(bench.put(LOG, text), (0, 0))
        return outcome or Outcome(value=0, lines=("Reloading!",))

    bench.game.answers[method] = reload


@pytest.mark.parametrize(
    "before", [None, "", START + OLD_ERROR + END, START + LOADED + END, START + OLD_ERROR * 500]
)
async def test_a_clean_reload_succeeds_whatever_the_log_held(bench, before):
    if before is not None:
        bench.put(LOG, before)
    logging(bench, START + LOADED + END)
    assert (await bench.run("reload-game")).startswith("Reloaded with no script errors. Loaded 2/2")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_errors_come_with_their_line_and_stack(bench, newline):
    log = OLD_ERROR + START + ERRORS + ERRORS + LOADED + END
    logging(bench, log.replace("\n", newline), Method.RELOAD)
    with pytest.raises(UserError) as failure:
        await bench.run("reload-game")
    assert str(failure.value).split("\n")[1:] == [
        "mineclawd/lamp.js#4: missing ; before statement",
        "  …rhino.EvaluatorException: missing ; before statement (server_scripts:mineclawd/lamp.js#4)",
        "  at server_scripts:mineclawd/lamp.js:4",
        "mineclawd/ore.js#9: Error in 'ServerEvents.recipes': TypeError: no",
        "  second line",
        "Warning: Recipe kubejs:lamp has no result",
    ]
    assert (bench.game.calls, bench.game.levels) == ([("reload",)], {4})


async def test_errors_that_kubejs_only_counts_are_a_failure_too(bench):
    logging(bench, START + LOADED.replace("0 errors", "10 errors") + END)
    with pytest.raises(UserError, match="with 10 errors"):
        await bench.run("reload-game")


async def test_it_waits_for_a_slow_reload_and_its_late_errors(bench, clock, nursery):
    bench.put(LOG, START + LOADED + END)

    async def game():
        await trio.sleep(3)
        bench.put(LOG, START + LOADED)
        await trio.sleep(40)
        bench.put(LOG, START + LOADED + ERRORS + END)

    nursery.start_soon(game)
    with pytest.raises(UserError, match=r"ore\.js#9"):
        await bench.run("reload-game")
    assert trio.current_time() == pytest.approx(43, abs=0.5)


async def test_an_old_log_is_not_taken_for_the_result(bench, clock):
    bench.put(LOG, START + LOADED + END)
    assert "could not be checked" in await bench.run("reload-game")
    assert trio.current_time() == pytest.approx(7, abs=0.5)


async def test_a_flood_of_errors_is_cut(bench):
    flood = "".join(f"[18:11:38] [ERROR] ! a.js#{n}: {'no ' * 30}\n" for n in range(30_000))
    logging(bench, START + flood + LOADED + END)
    with pytest.raises(UserError, match=r"(?s)Loaded 2/2.*a\.js#0: .*…$") as failure:
        await bench.run("reload-game")
    assert len(str(failure.value)) < 16_000


@pytest.mark.parametrize("kubejs", ["", "2001"])
@pytest.mark.parametrize(
    "outcome",
    [Outcome(True, 0, ("Bad pack",)), Outcome(lines=("Reloading!Reload failed; keeping old data",))],
)
async def test_a_failed_reload_is_a_failure(bench, clock, kubejs, outcome):
    bench.tell(kubejs=kubejs)
    logging(bench, START + LOADED, outcome=outcome)
    with pytest.raises(UserError, match=f"The reload failed: {outcome.text}"):
        await bench.run("reload-game")


async def test_without_kubejs_it_reloads_data_packs_and_spares_plugins(bench):
    bench.tell(kubejs="")
    assert "Reloaded the data packs" in await bench.run("reload-game")
    bench.put("bukkit.yml", "")
    await bench.run("reload-game")
    assert bench.game.calls == [("run_command", "reload"), ("run_command", "minecraft:reload")]


async def test_the_command_tree_is_sent(bench):
    bench.game.answers[Method.SYNC_COMMAND_TREE] = lambda: Outcome(value=3)
    assert "Players reached: 3" in await bench.run("sync-command-tree")


@pytest.mark.parametrize("logger", [":", " [KubeJS Server/]:", " (KubeJS Server)"])
async def test_without_its_own_log_the_games_is_read(bench, clock, logger):
    old = f"[17:00:00] [Server thread/ERROR]{logger} mineclawd/old.js#1: long fixed\n"
    new = (
        "[18:11:38] [Server thread/ERROR]: Another mod failed\n"
        f"[04Jan2027 18:11:38.120] [Worker-Main-1/ERROR]{logger} mineclawd/lamp.js#4: x is not defined\n"
        "\tat server_scripts:mineclawd/lamp.js:4\n"
    )
    bench.put("logs/latest.log", old)
    bench.game.answers[Method.RELOAD] = lambda: bench.put("logs/latest.log", old + new) and Outcome()
    with pytest.raises(UserError) as failure:
        await bench.run("reload-game")
    assert str(failure.value).split("\n")[1:] == [
        "mineclawd/lamp.js#4: x is not defined",
        "  at server_scripts:mineclawd/lamp.js:4",
    ]
