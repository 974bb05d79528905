import json
import re
import signal

import trio

from mineclawd_net.practice.model import call, say, stall
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.tasks import background
from mineclawd_net.terminal.chat import HISTORY_FILE
from tests.support.rig import playing, serving
from tests.terminal.shell import modelled, on_terminal, posix_only

pytestmark = posix_only

CTRL_C, DOWN = "\x03", "\x1b[B"
MENU = "or number"


async def test_questions_and_approvals_are_answered_in_place(tmp_path):
    ask = call("ask-user-question", question="Which [bold]one?", options=["Oak", "Stone"])
    script = [ask, ask, call("execute-command", command="op Alex"), say("All **done**.")]
    async with playing(tmp_path, script) as rig, on_terminal("chat", "--game-dir", tmp_path) as terminal:
        await terminal.expect("Game link: a relay")
        await terminal.enter("build")
        await terminal.expect("? Which [bold]one?")
        await terminal.type(f"{DOWN}\r")
        await terminal.expect("  Stone")
        await terminal.expect(MENU)
        await terminal.type("3\r")
        await terminal.expect("Which [bold]one?")
        await terminal.type("red wool\r")
        await terminal.expect("│ /op Alex")
        await terminal.expect(MENU)
        await terminal.type("y\r")
        await terminal.expect("✓ Ran /op Alex")
        await terminal.expect("All done.")
        assert await terminal.leave() == 0
    assert rig.relay.commands == ["op Alex"]
    assert rig.results()[:2] == ["User selected option 2: Stone", "User provided custom response: red wool"]


async def test_keys_that_were_typed_ahead_give_no_approval(tmp_path):
    typed = trio.Event()
    script = [stall(typed) + call("execute-command", command="op Alex")]
    script += [call("execute-command", command="op Sam"), say("Fine.")]
    async with playing(tmp_path, script) as rig, on_terminal("chat", "--game-dir", tmp_path) as terminal:
        await terminal.enter("op them\r2")
        await rig.model.stalled.wait()
        await terminal.type("y\r2\r3")
        typed.set()
        await terminal.expect(MENU)
        await terminal.type("\r")
        await terminal.expect("│ /op Sam")
        await terminal.expect(MENU)
        await terminal.type("make it day\r")
        await terminal.expect("Fine.")
        assert await terminal.leave() == 0
    assert rig.relay.commands == []
    assert ["did not approve" in each for each in rig.results()] == [True, True]


async def test_ctrl_c_stops_a_request_and_chat_goes_on(tmp_path):
    script = [say("So far") + stall(), call("ask-user-question", question="Which?", options=["A"]), stall()]
    async with serving(tmp_path, script) as rig, on_terminal("chat", "--game-dir", tmp_path) as terminal:
        for words in ("So far", MENU):
            await terminal.enter("go")
            await terminal.expect(words)
            await terminal.type(CTRL_C)
            await terminal.expect("■ Stopped.")
            assert not rig.game.requests
        assert await terminal.leave() == 0


async def test_a_question_closes_when_its_request_is_stopped_elsewhere(tmp_path):
    script = [call("execute-command", command="op Alex")]
    async with playing(tmp_path, script) as rig, on_terminal("chat", "--game-dir", tmp_path) as terminal:
        await terminal.enter("go")
        await terminal.expect(MENU)
        await rig.steve.run("mineclawd stop all")
        await terminal.expect("Generation stopped")
        await terminal.expect("Ctrl-D to leave")
        terminal.process.send_signal(signal.SIGTERM)
        assert await terminal.exit_code() == 128 + signal.SIGTERM


async def test_commands_complete_and_are_remembered_but_keys_are_not(tmp_path):
    async with modelled(tmp_path, []):
        async with on_terminal("chat", "--game-dir", tmp_path, columns=50, NO_COLOR="1") as terminal:
            await terminal.expect("running here")
            await terminal.expect("Ctrl-D to leave")
            await terminal.type("/sessions re")
            await terminal.expect("repair")
            await terminal.type(f"{CTRL_C}/usage\r")
            await terminal.expect("Tokens that you have used")
            await terminal.enter("/config key hunter2hunter2")
            await terminal.expect("› /config key ********")
            await terminal.expect("api-key is now")
            assert await terminal.leave() == 0
        assert not re.search(rb"\x1b\[(?:\d+;)*(?:3[0-8]|9\d)[;m]", terminal.output)
        history = tmp_path / "mineclawd" / HISTORY_FILE
        assert (json.loads(history.read_text()), history.stat().st_mode & 0o777) == (["/usage"], 0o600)


async def test_chat_outlives_the_server_that_it_joined(tmp_path):
    stop, stopped = trio.Event(), trio.Event()

    async def serve(task_status):
        async with open_server(Options([tmp_path], port=0)):
            task_status.started()
            await stop.wait()
        stopped.set()

    async with modelled(tmp_path, [say("Back again.")]), background() as tasks:
        await tasks.start(serve)
        async with on_terminal("chat", "--game-dir", tmp_path) as terminal:
            await terminal.expect("Server: joined")
            stop.set()
            await stopped.wait()
            await terminal.enter("hello")
            await terminal.expect("Server: running here")
            await terminal.expect("Back again.")
            assert await terminal.leave() == 0


async def test_ask_on_a_terminal_takes_an_approval(tmp_path):
    script = [call("execute-command", command="op Alex"), say("Done.")]
    async with playing(tmp_path, script) as rig, on_terminal("ask", "--game-dir", tmp_path, "go") as terminal:
        await terminal.expect(MENU)
        await terminal.type("2\r")
        assert await terminal.exit_code() == 0
    assert rig.relay.commands == ["op Alex"]


async def test_the_demo_lets_the_user_type_after_its_tour():
    async with on_terminal("demo") as terminal:
        await terminal.expect("only spots keywords")
        await terminal.enter("give me 5 diamonds")
        await terminal.expect("After")
        await terminal.expect("5 Diamond")
        await terminal.enter("/packets")
        await terminal.expect("run_command give Steve diamond 5")
        assert await terminal.leave() == 0
