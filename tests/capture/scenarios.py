"""Sessions with the real server, recorded. The tests replay them fresh, and as they were saved.

Save them again after a deliberate change to what the server sends:

    python -m tests.capture.scenarios
"""

import gzip
import io
import shutil
import tempfile
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import trio
import trio.testing

from mineclawd_net.capture import records
from mineclawd_net.capture.recorder import open_recorded_server
from mineclawd_net.practice.http import serve_http
from mineclawd_net.practice.model import call, fail, say, serve_model, stall
from mineclawd_net.server.service import Options
from mineclawd_net.wire.bridge import Hello, Ping, Receipt, Result, Status, Suggest, Suggestions
from mineclawd_net.wire.channels import ClientReady, Event, OpenSessions
from mineclawd_net.wire.frames import encode
from tests.capture.pcaps import ALEX
from tests.support.rcon_server import serve_rcon
from tests.support.rig import KEY, Player, Rig, linked, write_settings

DATA = Path(__file__).parent.parent / "data"
SAVED = DATA / "replays"


@asynccontextmanager
async def recording(root, capture, script, **settings):
    """Like `serving`, with a capture. Every endpoint is on loopback."""
    async with serve_model(script) as model:
        names = ["endpoint", "vertexEndpoint", "tavilyEndpoint", "modrinthEndpoint"]
        defaults = dict.fromkeys(names, model.endpoint) | {"apiKey": KEY, "vertexApiKey": KEY}
        write_settings(root, **(defaults | settings))
        async with open_recorded_server(Options([root], port=0), capture) as server:
            yield Rig(root, model, server)


async def let_pass(seconds):
    """In steps, so that the links' pings are answered."""
    for _ in range(seconds // 5):
        trio.lowlevel.current_clock().jump(5)
        await trio.sleep(0.02)


async def wishes(root, capture):
    """A tool, an approval, a question that times out, a failure with its retry, and a title."""
    script = [
        say("One ", "moment.") + call("execute-command", command="time set day"),
        call("execute-command", command="op Sam"),
        call("ask-user-question", question="For how long?", options=["Today", "For good"]),
        say("It is ", "**day**", " now.", delay_s=0.02),
        fail(503, "Overloaded.", {"retry-after": "4"}),
        fail(400, "No."),
        say("Hello."),
    ]
    async with recording(root, capture, script) as rig, linked(root) as relay:
        steve = await relay.join()
        steve.type("mclawd make it daytime")
        steve.answer(await steve.question(), 1)
        await steve.question()
        await let_pass(65)
        assert (await steve.until(Event.DONE)).text.endswith("**day** now.")
        steve.type("mclawd hello")
        while len(rig.model.requests) < 5:  # noqa: ASYNC110
            await trio.sleep(0.01)
        await trio.sleep(0.05)
        await let_pass(5)
        await steve.run(f"mineclawd retry {(await steve.until(Event.DONE)).error.split()[-1]}")
        await steve.until(Event.DONE)
        for line in ("sessions", "history", "usage", "status", "audit", "config", "config list"):
            await steve.run(f"mineclawd {line}")


async def crowd(root, capture):
    """Players side by side, who stop, interrupt and look at screens while their answers stream."""

    def script(request):
        words = say(*(f"{request.prompt} {number} " for number in range(12)), delay_s=0.007)
        if request.prompt.startswith("stall"):
            return words + stall()
        return words if request.results else say("So. ") + call("execute-command", command="list")

    async def act(player, number):
        await player.wish(f"first {number}")
        player.type(f"mclawd stall {number}")
        if number % 2:
            await player.until(Event.DELTA)
        else:
            await trio.sleep(number / 200)
        player.type("mclawd too early")
        player.type("mineclawd sessions")
        player.send(Suggest(number, 4, "mineclawd se"))
        await player.until(Suggestions)
        player.type("mineclawd stop")
        player.type("mclawd perhaps too early")
        await player.until(Event.DONE)
        await trio.sleep(0.3)

    async with recording(root, capture, script, provider="vertex-ai"), linked(root) as relay:
        players = [await relay.join(f"Player{number}") for number in range(6)]
        async with trio.open_nursery() as tasks:
            for number, player in enumerate(players):
                tasks.start_soon(act, player, number)


async def reconnect(root, capture):
    """The link drops in mid-answer and comes back, and the server stops while a request runs."""
    script = [
        say("Before ", "the ", "drop ", delay_s=0.005) + stall(back := trio.Event()) + say("and after.")
    ]
    async with recording(root, capture, [*script, say("Never done") + stall()]):
        async with linked(root) as relay:
            steve = await relay.join()
            steve.type("mclawd count")
            await steve.until(Event.DELTA)
        async with linked(root) as relay:
            steve = relay.arrive()
            await steve.until(Event.START)
            back.set()
            await steve.until(Event.DONE)
            steve.type("mclawd again")
            await steve.until(Event.DELTA)


async def workshop(root, capture):
    """The mod's own gameDir: an old session, a soul, scripts with a reload and its log, a page, an undo."""
    shutil.copytree(DATA / "gamedir", root, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (root / "config" / "mineclawd.json5").unlink()
    log = root / "logs" / "kubejs" / "server.log"
    log.parent.mkdir(parents=True)

    async def reload(player, request):
        log.write_text(
            f"[10:00:00] [INIT] KubeJS {request.id}\n[10:00:01] [ERROR] ! lamp.js#1: oops\n"
            "[10:00:02] [INFO] Loaded 1/2 KubeJS server scripts\n"
            "[10:00:03] [INFO] Server resource reload complete!\n"
        )
        return Result(request.id, Status.DONE)

    async def site(exchange):
        headers = {"content-type": "text/html", "content-encoding": "gzip", "set-cookie": "private=1"}
        await exchange.respond(200, gzip.compress(b"<h1>Lamps</h1><p>They glow.</p>"), headers)

    async with serve_http(site) as web:
        tools = [
            call("fetch_url", url=web.url) + call("list-assets") + call("list-server-scripts"),
            call("read-server-script", path="commands/lamp.js"),
            call("write-server-script", path="commands/lamp.js", content="// new"),
            call("reload-game") + call("register-dynamic-item", name="Lamp", material_item="minecraft:torch"),
        ]

        def script(request):
            return tools.pop(0) if tools else say("\n".join(request.results))

        facts = {"kubejs": "2001.6", "dedicated": "false"}
        async with (
            recording(root, capture, script, fetchPrivateHosts=["127.0.0.1"]),
            linked(root, facts, ("run_command", "reload")) as relay,
        ):
            relay.handlers["reload"] = reload
            await relay.join()
            alex = Player(relay, ALEX)
            alex.send(ClientReady(True))
            alex.type("mclawd fix the lamp")
            alex.answer(await alex.question(), 2)
            text = (await alex.until(Event.DONE)).text
            assert "They glow" in text and "oops" in text
            await alex.run("mineclawd undo")
            (root / "mineclawd" / "souls" / "pirate.md").write_text("Say arr.")
            write_settings(root, toolCallLimit=7)
            for line in ("persona pirate", "config tool-call-limit", "assets"):
                assert (await alex.run(f"mineclawd {line}")).accepted
            alex.type("mineclawd sessions")
            await alex.until(OpenSessions)
            await alex.until(Receipt)


async def rcon(root, capture):
    """A terminal, whose commands reach the game over RCON."""

    def script(request):
        return say(*request.results) if request.results else call("execute-command", command="list")

    (root / "bukkit.yml").write_text("")
    async with (
        serve_rcon(lambda command: "There are 2 players online", root),
        recording(root, capture, script),
        linked(root, {"markup": "markdown"}, methods=()) as terminal,
    ):
        terminal.console.send(ClientReady(True))
        assert "2 players" in (await terminal.console.wish("who is here?")).text


async def strangers(root, capture):
    """Two games with the same player, among connections that fail in each way."""
    roots = [root / "one", root / "two"]
    async with serve_model(lambda request: say(request.prompt, "!", delay_s=0.01)) as model:
        for each in roots:
            write_settings(each, endpoint=model.endpoint)
        async with (
            open_recorded_server(Options(roots, port=0), capture) as server,
            linked(roots[0]) as one,
            linked(roots[1]) as two,
        ):
            players = [await one.join(), await two.join()]
            for number, player in enumerate(players):
                player.type(f"mclawd game {number}")
            wrong = encode(Hello(1, server.games[0].name, bytes(32), bytes(32)))
            for greeting in (wrong, encode(Ping(1)), b"\xff\xff\x7f", b""):
                async with await trio.open_tcp_stream("127.0.0.1", server.port) as stream:
                    await stream.receive_some()
                    await (stream.send_all(greeting) if greeting else let_pass(10))
                    assert b"bridge:goodbye" in await stream.receive_some()
            for player in players:
                await player.until(Event.DONE)
            async with linked(roots[0]) as replacement:
                await replacement.join()


SCENARIOS = {each.__name__: each for each in (wishes, crowd, reconnect, workshop, rcon, strangers)}


def record(scenario, capture):
    """The clock runs as a real one does, and can jump ahead."""
    with tempfile.TemporaryDirectory(prefix="game") as root:
        trio.run(partial(scenario, Path(root), capture), clock=trio.testing.MockClock(rate=1))
    return capture


def records_in(capture):
    file = io.BytesIO(capture)
    assert records.read_header(file)
    return list(records.read_records(file))


def reads_in(capture):
    chunks = (each for each in records_in(capture) if isinstance(each, records.Chunk))
    return [read for chunk in chunks for read in chunk.each_read()]


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for name in ("wishes", "reconnect", "workshop", "rcon"):
        (SAVED / f"{name}.jsonl").unlink(missing_ok=True)
        print(record(SCENARIOS[name], SAVED / f"{name}.jsonl"))
