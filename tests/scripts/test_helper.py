"""The helper under Mozilla's Rhino, of which KubeJS's engine is a fork, driven by the real tool."""

import json
import subprocess
from pathlib import Path

import pytest
import trio

from mineclawd_net.agent.game import Outcome
from mineclawd_net.agent.kubejs import instant
from mineclawd_net.agent.kubejs.install import helper_source
from mineclawd_net.errors import UserError
from mineclawd_net.wire.bridge import Method
from tests.scripts.bench import OWNER
from tests.support.programs import require

RCON_COMMAND_BYTES = 1446


@pytest.fixture(scope="module")
def rhino():
    java = [require("java"), "-XX:TieredStopAtLevel=1", "-jar", require("/usr/share/java/js.jar")]
    command = [*java, "-version", "200", "-opt", "-1", Path(__file__).with_name("kubejs_host.js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


class Host:
    def __init__(self, process, bench):
        self.process = process
        self.bench = bench
        self.is_rcon = False
        self.level = 4
        self.order(restart=True, helper=helper_source().decode(), relay=True)
        bench.game.answers[Method.RUN_COMMAND] = self.run

    def order(self, **order):
        self.process.stdin.write(json.dumps(order).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        self.runs, self.requests = reply["runs"], reply["requests"]
        return reply["answer"]

    def use_rcon(self):
        self.is_rcon = True
        self.bench.game.max_command_bytes = RCON_COMMAND_BYTES

    async def run(self, line):
        await trio.lowlevel.checkpoint()
        assert len(line.encode()) <= self.bench.game.max_command_bytes
        if line == "reload":
            self.order(helper=self.bench.gamedir.scripts.helper.read_text(), relay=True)
            self.bench.put("logs/kubejs/server.log", "[10:00:00] [INFO] Server resource reload complete!\n")
            return Outcome(lines=("Reloading!",))
        answer = self.order(line=line, level=self.level)
        if self.is_rcon:
            return Outcome(lines=("".join(answer["lines"]),))
        return Outcome(answer["value"] is None, answer["value"], tuple(answer["lines"]))

    async def eval(self, code):
        return await self.bench.run("apply-instant-server-script", code=code)


@pytest.fixture
def host(rhino, bench):
    return Host(rhino, bench)


@pytest.mark.parametrize("rcon", [False, True])
@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("1 + 2", "3"),
        ("var x = 1", "undefined"),
        (
            "player.username + ' ' + level.dimension + ' ' + (source.server === server)",
            "Alex minecraft:overworld true",
        ),
        ("const player = source.player\r\nlet server = 5\nplayer.username + server", "Alex5"),
        (r"'a\nb'.length + ' 氷🧊é>>>???~~~'", "3 氷🧊é>>>???~~~"),
        ("({a: [1, 'b']})", '{"a":[1,"b"]}'),
        ("var loop = {}; loop.loop = loop", "[object Object]"),
        ("server.list.add('x'); server.list", "[x]"),
        ("source.sendSuccess(Text.literal('Said'), false); 'Unknown command'", "Said\nUnknown command"),
        ("'[mineclawd 0 failed]'", "[mineclawd 0 failed]"),
    ],
)
async def test_a_script_gives_its_last_value(host, code, result, rcon):
    if rcon:
        host.use_rcon()
    assert await host.eval(code) == result


async def test_a_script_leaves_no_names_behind(host):
    for _ in range(2):
        assert await host.eval("const once = typeof twice; var twice = 1; once") == "undefined"


@pytest.mark.parametrize("rcon", [False, True])
@pytest.mark.parametrize(
    ("code", "error"),
    [
        (
            "function f() {\n  missing()\n}\nf()",
            r'(?s)^ReferenceError: "missing" .*\(line 2\)\nat script:2 \(f\)',
        ),
        ("1\n2 +* 3", r"SyntaxError.*\(line 2\)"),
        ("throw 'Unknown command'", "^Unknown command$"),
        ("server.list.get(3)", "IndexOutOfBoundsException"),
    ],
)
async def test_an_error_is_a_failure_with_its_line_and_is_not_tried_again(host, code, error, rcon):
    if rcon:
        host.use_rcon()
    with pytest.raises(UserError, match=error):
        await host.eval(code)
    assert len(host.bench.game.calls) == 1


async def test_the_longest_script_goes_through_rcon_in_chunks(host):
    host.use_rcon()
    count = (instant.MAX_CODE_BYTES - 40) // 4
    assert await host.eval(f"server.runs++; '{'🧊' * count}'.length") == str(2 * count)
    assert host.runs == 1
    with pytest.raises(UserError, match="the limit is 256,000"):
        await host.eval("1" * (instant.MAX_CODE_BYTES + 1))


async def test_long_scripts_sent_at_once_do_not_mix(host):
    host.use_rcon()

    async def send(letter):
        assert await host.eval(f"'{letter * 5000}'") == letter * 5000

    async with trio.open_nursery() as nursery:
        for letter in "abcd":
            nursery.start_soon(send, letter)


def test_the_game_keeps_only_a_few_unfinished_scripts_and_never_runs_a_part(host):
    def send(script_id, number, chunk, count=2):
        return host.order(line=f"{instant.COMMAND} {script_id} {number} {count} {chunk}", level=4)["lines"][
            -1
        ]

    code = instant.encode("++server.runs")
    for script_id in range(9):
        assert send(script_id, 1, code[:5]) == f"[mineclawd {script_id} more]"
    assert "a part of it was lost" in send(0, 2, code[5:])
    assert send(8, 2, code[5:]) == "[mineclawd 8 done]1"
    assert "a part of it was lost" in send(8, 2, code[5:])
    assert "too long" in send(9, 1, "A" * 400_001)
    assert "alone" in send(9, 1, "not base64!")
    assert host.runs == 1


async def test_a_missing_command_is_installed_and_the_code_runs_once(host):
    host.order(helper="", relay=True)
    host.use_rcon()
    assert await host.eval("++server.runs" + " " * 3000) == "1"
    assert host.bench.game.calls.count(("run_command", "reload")) == 1


async def test_level_3_cannot_run_code(host):
    host.level = 3
    with pytest.raises(UserError, match=r"did not run.*level 4"):
        await host.eval("server.runs++")
    assert host.runs == 0


async def test_a_long_value_is_cut_in_the_game(host):
    assert await host.eval("new Array(50001).join('x')") == "x" * 30_000 + "…"


async def test_callbacks_reach_the_relay_under_all_their_names(host):
    for name in ("request", "call"):
        assert await host.eval(f"mineclawd.{name}WithSession(player, ' 1a2b ', 'a\\r\\nb')") == "OK: queued"
        assert await host.eval(f"mineclawd.{name}OneShot('rain', source)") == "OK: queued"
    assert host.requests == [[OWNER, "1a2b", "a b"], ["", "", "rain"]] * 2


@pytest.mark.parametrize(
    "call",
    ["requestOneShot(' ')", "requestWithSession(null, 'a', 'b')", "requestWithSession(player, null, 'b')"],
)
async def test_a_bad_callback_gives_an_error_text(host, call):
    assert (await host.eval(f"mineclawd.{call}")).startswith("ERROR: ")
    assert host.requests == []


async def test_a_callback_without_a_relay_gives_an_error_text(host):
    host.order(helper=helper_source().decode(), relay=False)
    assert (await host.eval("mineclawd.requestOneShot('rain')")).startswith("ERROR: Scripts can call")
