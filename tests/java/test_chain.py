"""A Minecraft client ⇄ the Java proxy ⇄ a Minecraft server, with the proxy linked to the real server."""

import json
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import trio

from mineclawd_net.practice.model import call, say, serve_model, stall
from tests.java.processes import JAVA, MINECLAWD_NET, PATIENCE_S, ROOT, running
from tests.support.programs import require

CHAIN = ROOT / "tools/chain"
START, DELTA, DONE, ERROR, TOOL_STATUS = range(5)
DAY, NIGHT = range(1_000, 12_000), range(13_000, 24_000)


def sized(data):
    size, prefix = len(data), bytearray()
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + data


def split_sized(data):
    size = 0
    for index, byte in enumerate(data):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    rest = data[index + 1 :]
    assert len(rest) >= size
    return rest[:size], rest[size:]


def wrap(loader, channel, body):
    if loader == "forge":
        return "architectury:network", sized(channel.encode()) + body
    return channel, sized(sized(body)) if loader == "neoforge" else body


def unwrap(loader, channel, data):
    name, body = channel, data
    if loader == "forge":
        inner, body = split_sized(data)
        name = inner.decode()
    elif loader == "neoforge":
        body = split_sized(split_sized(data)[0])[0]
    assert wrap(loader, name, body) == (channel, data)
    return name, body


class Player:
    """Plays the client mod's part through client.js. It shares no code with either end."""

    def __init__(self, client, loader):
        self._client = client
        self._loader = loader
        self.chat = []

    async def say(self, text):
        await self._order(say=text)

    async def send(self, name, body):
        channel, data = wrap(self._loader, f"mineclawd:{name}", body)
        await self._order(channel=channel, data=data.hex())

    async def until(self, wanted):
        """The next report that is `wanted`."""
        with trio.fail_after(PATIENCE_S):
            while True:
                report = json.loads("{" + await self._client.after("{"))
                if report["event"] == "chat":
                    self.chat.append(report["text"])
                elif report.get("channel", "").startswith(("mineclawd:", "architectury:")):
                    name, body = unwrap(self._loader, report["channel"], bytes.fromhex(report["data"]))
                    report = {"event": name.removeprefix("mineclawd:"), "body": body}
                if wanted(report):
                    return report

    async def packet(self, name):
        return (await self.until(lambda report: report["event"] == name))["body"]

    async def sees_time(self, hours):
        await self.until(lambda report: report.get("ticks", -1) in hours)

    async def events_until(self, last):
        events = []
        while not events or events[-1][0] != last:
            _, rest = split_sized(await self.packet("agent_stream_event"))
            events.append((rest[0], split_sized(rest[1:])[0].decode()))
        return events

    async def _order(self, **order):
        await self._client.process.stdin.send_all(json.dumps(order).encode() + b"\n")


def text_of(events):
    return "".join(text for kind, text in events if kind == DELTA)


@asynccontextmanager
async def playing(test_jar, game_dir, minecraft, loader):
    async with AsyncExitStack() as stack:

        async def start(*command):
            return await stack.enter_async_context(running(*command, cwd=game_dir))

        server = await start("node", CHAIN / "server.js", minecraft)
        port = await server.after("listening")
        proxy = await start(*JAVA, "-cp", test_jar, "mineclawd.chain.Proxy", game_dir, loader, port)
        client = await start("node", CHAIN / "client.js", minecraft, await proxy.after("listening"))
        player = Player(client, loader)
        await player.until(lambda report: report["event"] == "spawn")
        yield player


@pytest.mark.parametrize(
    ("minecraft", "loader", "options"),
    [("1.20.1", "fabric", []), ("1.20.1", "forge", []), ("1.21.1", "neoforge", ["--tls"])],
    ids=["fabric", "forge", "neoforge-tls"],
)
async def test_a_wish_crosses_the_whole_chain(test_jar, tmp_path, minecraft, loader, options):
    require("node")
    require(CHAIN / "node_modules/mineflayer")
    script = [
        call("ask-user-question", question="Which part of the day?", options=["Noon", "Morning"]),
        call("execute-command", command="time set day"),
        say("Good ", "morning \N{SUNRISE}"),
        say("Let me think.") + stall(),
        call("execute-command", command="time set night"),
        say("Good night."),
    ]
    serve = [*MINECLAWD_NET, "serve", "--game-dir", tmp_path, "--port", "0", *options]
    async with serve_model(script) as model, playing(test_jar, tmp_path, minecraft, loader) as player:
        (tmp_path / "config").mkdir()
        (tmp_path / "config/mineclawd.json5").write_text(json.dumps({"endpoint": model.endpoint}))
        await player.sees_time(NIGHT)
        await player.send("client_ready", b"\x01")

        async with running(*serve) as server:
            assert await player.packet("sync_broadcast_target") == sized(b"self")
            await player.say("/mclawd make it daytime")
            [(_, start)] = await player.events_until(START)
            assert json.loads(start)["request"] == "make it daytime"

            question = json.loads(split_sized(await player.packet("open_question"))[0])
            assert question["options"][:2] == ["Noon", "Morning"]
            answer = {"questionId": question["questionId"], "type": "option", "optionIndex": 1, "value": ""}
            await player.send("question_response", sized(json.dumps(answer).encode()))
            events = await player.events_until(DONE)
            assert text_of(events).strip() == "Good morning \N{SUNRISE}"
            assert ERROR not in dict(events)
            assert "time set day" in "".join(json.loads(dict(events)[TOOL_STATUS]).values())
            assert "Morning" in model.requests[1]["messages"][-1]["content"]
            # Not the emoji: the client misreads the modified UTF-8 of NBT, in which 1.21.1 sends chat.
            assert any("Good morning" in line for line in player.chat)
            await player.sees_time(DAY)

            # Killed, the server says nothing more, so it is the relay that frees the overlay.
            await player.say("/mclawd think it over")
            await player.events_until(DELTA)
            server.process.kill()
            assert [kind for kind, _ in await player.events_until(DONE)][-2:] == [ERROR, DONE]

        async with running(*serve):
            # The client says client_ready only once: this answers the relay's replay of it.
            await player.packet("sync_broadcast_target")
            await player.say("/mclawd now make it night")
            assert text_of(await player.events_until(DONE)).strip() == "Good night."
            assert "make it daytime" in json.dumps(model.requests[-1])
            await player.sees_time(NIGHT)
