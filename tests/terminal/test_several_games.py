import shutil
import subprocess

import pytest
import trio

from mineclawd_net.client import LinkClosed, connect
from mineclawd_net.practice.model import call, say, stall
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.store.bridge_file import bridge_path, read_bridge_file
from mineclawd_net.tasks import background
from tests.support.rcon_server import serve_rcon
from tests.terminal.shell import modelled, run, started


def all_text(root):
    return "".join(
        path.read_text("utf-8") for path in root.rglob("*") if path.is_file() and path.suffix != ".lock"
    )


async def test_games_in_one_process_see_nothing_of_each_other(tmp_path):
    red, blue, release = tmp_path / "red", tmp_path / "blue", trio.Event()
    red.mkdir()
    blue.mkdir()
    red_script = [stall(release) + call("execute-command", command="say ruby"), say("Ruby done.")]
    async with (
        modelled(red, red_script, apiKey="sk-ruby-0123456789") as red_model,
        modelled(blue, [say("Sapphire done.")], apiKey="sk-sapphire-0123456789") as blue_model,
        serve_rcon(str, red) as red_game,
        serve_rcon(str, blue) as blue_game,
        started(
            "serve", "--game-dir", red, "--game-dir", blue, "--port", 0, stderr=subprocess.PIPE
        ) as server,
        server.stderr,
    ):
        log = b""
        while log.count(b": serving ") < 2:
            log += await server.stderr.receive_some()
        async with connect(red) as client, background() as tasks:
            answers = trio.open_memory_channel(1)

            async def ask_red():
                answers[0].send_nowait(await client.ask("a ruby wish"))

            tasks.start_soon(ask_red)
            await red_model.stalled.wait()
            # The console is busy in red, and free in blue, where a stop must not reach red.
            ran = await run(
                "chat", "--game-dir", blue, stdin=b"/status\n/stop all\na sapphire wish\n/audit\n"
            )
            release.set()
            assert await answers[1].receive() == "Ruby done."
        assert ran.code == 0
        assert "Running requests: 0\nNothing is running.\nSapphire done.\n" in ran.out
        assert (red_game.commands, blue_game.commands) == (["say ruby"], [])

        reds, blues = read_bridge_file(red), read_bridge_file(blue)
        assert reds.port == blues.port
        forged = bridge_path(tmp_path / "forged")
        forged.parent.mkdir(parents=True)
        forged.write_text(bridge_path(red).read_text().replace(reds.secret, blues.secret))
        with pytest.raises(LinkClosed, match="auth_failed"):
            async with connect(tmp_path / "forged"):
                pass
    assert "a ruby wish" in all_text(red)
    assert "ruby" not in ran.out + all_text(blue) + str(blue_model.requests)
    assert "sapphire" not in all_text(red) + str(red_model.requests)


async def test_a_copied_game_dir_gets_its_own_name_and_secret(tmp_path):
    original, copy = tmp_path / "a" / "world", tmp_path / "b" / "world"
    async with open_server(Options([original], port=0)):
        before = read_bridge_file(original)
    shutil.copytree(original, copy)
    async with open_server(Options([copy, original], port=0)) as server:
        kept, new = read_bridge_file(original), read_bridge_file(copy)
        async with connect(copy):
            await trio.testing.wait_all_tasks_blocked()
            assert [len(game.peers) for game in server.games] == [1, 0]
    assert (kept.game, kept.secret) == (before.game, before.secret)
    assert new.game != kept.game
    assert new.secret != kept.secret
