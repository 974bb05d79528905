import json
import zipfile

import pytest
import trio

from mineclawd_net.llm import client
from mineclawd_net.practice.model import call, fail, say
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.terminal.checkup import Verdict, examine
from tests.support.rcon_server import PASSWORD, serve_rcon
from tests.support.rig import KEY, playing, write_settings
from tests.terminal.shell import modelled, on_terminal, posix_only, run

CALLS = [call("execute-command", command="time set day")]


def snapshot(root):
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in root.rglob("*")}


async def findings(root, verdict=Verdict.FAULT):
    found = []
    await examine(GameDir(root), found.append)
    return {each.topic: each.text for each in found if each.verdict is verdict}


async def test_a_good_set_up_passes_and_is_left_as_it_was(tmp_path):
    async with modelled(tmp_path, CALLS), serve_rcon(str, tmp_path) as game:
        before = snapshot(tmp_path)
        ran = await run("doctor", "--game-dir", tmp_path)
    assert (ran.code, game.commands, snapshot(tmp_path)) == (0, [], before)
    assert "called a test tool" in ran.out
    assert "accepts the password" in ran.out


async def test_a_fault_exits_with_1_and_shows_no_secret(tmp_path):
    async with (
        modelled(tmp_path, [fail(401, f"Bad key {KEY}")]),
        serve_rcon(str, tmp_path, password="x") as game,
    ):
        game.write_properties(tmp_path, PASSWORD)
        ran = await run("doctor", "--game-dir", tmp_path)
    assert ran.code == 1
    assert "refused the RCON password. Restart the game server" in ran.out
    assert "refused the API key" in ran.out
    assert KEY not in ran.out + ran.err
    assert PASSWORD not in ran.out + ran.err


@pytest.mark.parametrize(
    ("turn", "topic", "problem", "setting"),
    [
        (fail(401, "Incorrect API key"), "Key", "refused the API key", "api-key"),
        (fail(404, "The model `x` does not exist"), "Model", "does not offer this model", "model"),
        (fail(402, "Insufficient credits"), "Credit", "out of credit", "api-key"),
        (say("It is day now."), "Tool calls", "answered in words", "model"),
    ],
)
async def test_each_fault_of_the_model_has_its_own_message_and_fix(tmp_path, turn, topic, problem, setting):
    async with modelled(tmp_path, [turn]):
        [(found_topic, text)] = (await findings(tmp_path)).items()
    assert found_topic == topic
    assert problem in text
    assert "mineclawd-net config --game-dir" in text
    assert f" {setting}." in text


async def test_a_dead_endpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "RETRY_STEP_S", 0)
    with trio.socket.socket() as deaf:
        await deaf.bind(("127.0.0.1", 0))
        write_settings(tmp_path, endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "cannot be reached" in (await findings(tmp_path))["Endpoint"]


async def test_it_sees_the_relay_of_a_running_server(tmp_path):
    async with playing(tmp_path, CALLS):
        good = await findings(tmp_path, Verdict.GOOD)
    assert "1.20.1 fabric" in good["Relay"]
    assert {"Server", "Tool calls"} <= good.keys()


async def test_it_finds_kubejs_and_the_original_mod_under_any_name(tmp_path):
    (tmp_path / "mods").mkdir()
    (tmp_path / "mods" / "kubejs-fabric-2001.6.5.jar").touch()
    with zipfile.ZipFile(tmp_path / "mods" / "renamed.jar", "w") as jar:
        jar.writestr("fabric.mod.json", json.dumps({"id": "mineclawd", "version": "1.3.0"}))
    async with modelled(tmp_path, CALLS * 2):
        assert "MineClawd 1.3.0 is in mods/" in (await findings(tmp_path))["Old mod"]
        assert "KubeJS" in await findings(tmp_path, Verdict.GOOD)


@posix_only
async def test_open_keys_and_no_way_into_the_game_are_warnings(tmp_path):
    async with modelled(tmp_path, CALLS):
        (tmp_path / "config" / "mineclawd.json5").chmod(0o644)
        warnings = await findings(tmp_path, Verdict.WARNING)
    assert "chmod 600" in warnings["Files"]
    assert "cannot act" in warnings["RCON"]


async def test_a_broken_config_is_named_with_its_line(tmp_path):
    write_settings(tmp_path)
    (tmp_path / "config" / "mineclawd.json5").write_text("{\n  contextTokens: 'many'\n}")
    assert "line 2: contextTokens" in (await findings(tmp_path))["Settings"]


async def test_config_changes_one_setting_and_masks_keys(tmp_path):
    path = tmp_path / "config" / "mineclawd.json5"
    path.parent.mkdir()
    path.write_text("{\n  // mine\n  model: 'small',\n}")
    config = ("config", "--game-dir", tmp_path)
    changed = await run(*config, "api-key", "-", stdin=f"{KEY}\n".encode())
    for refused in (("api-key", "-"), (KEY,), ("context-tokens", "many")):
        ran = await run(*config, *refused)
        assert ran.code == 2
        assert KEY not in ran.err
    listed = await run(*config)
    assert (changed.code, GameDir(tmp_path).settings.current().api_key) == (0, KEY)
    assert "// mine" in path.read_text()
    assert ["model", "small"] in map(str.split, listed.out.splitlines())
    assert KEY not in changed.out + listed.out


@posix_only
async def test_config_reads_a_key_from_a_hidden_prompt(tmp_path):
    async with on_terminal("config", "--game-dir", tmp_path, "api-key", "-") as terminal:
        await terminal.expect("(not shown): ")
        await terminal.type(f"{KEY}\r")
        assert await terminal.exit_code() == 0
    assert KEY not in terminal.text
    assert GameDir(tmp_path).settings.current().api_key == KEY
