"""The real server on a temporary gameDir, with a scripted model and a relay whose players a test controls."""

import json
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from mineclawd_net.client import NIL, connect
from mineclawd_net.practice.model import serve_model
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Chat, Join, Receipt, Result, Status
from mineclawd_net.wire.channels import ClientReady, Event, OpenQuestion, StreamEvent

KEY = "sk-test-0123456789abcdef"
FACTS = {"minecraft": "1.20.1", "loader": "fabric", "tool_status": "json", "receipts": "true"}
PATIENCE_S = 600
"""Longer than any of the server's timers, so that it also holds under a virtual clock."""


def write_settings(root, **settings):
    path = root / "config" / "mineclawd.json5"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


class Transcript(list):
    """Messages that one player got, in order."""

    def of(self, kind):
        return [message for message in self if isinstance(message, kind)]

    def events(self, *kinds):
        return [each for each in self.of(StreamEvent) if not kinds or each.event in kinds]

    @property
    def shape(self):
        """The names of the stream's events, with each run of DELTAs as one."""
        names = [Event(each.event).name for each in self.events()]
        return [
            name for before, name in zip([None, *names], names, strict=False) if not name == before == "DELTA"
        ]

    @property
    def text(self):
        return "".join(each.text for each in self.events(Event.DELTA))

    @property
    def error(self):
        return "".join(each.text for each in self.events(Event.ERROR))

    @property
    def chat(self):
        return "\n".join(each.plain for each in self.of(Chat))

    @property
    def accepted(self):
        return self.of(Receipt)[-1].accepted


def is_event(kind):
    return lambda message: isinstance(message, StreamEvent) and message.event == kind


@dataclass
class Player:
    relay: Relay
    id: uuid.UUID
    level: int = 4

    def send(self, message):
        self.relay.client.send(message, self.id)

    def type(self, line):
        self.relay.client.command(line, self.id, level=self.level)

    async def until(self, wanted):
        """What arrives up to and including the first message of that class, event or description."""
        if isinstance(wanted, Event):
            wanted = is_event(wanted)
        seen = Transcript()
        with trio.fail_after(PATIENCE_S):
            async for message in self.relay.inbox(self.id):
                seen.append(message)
                if isinstance(message, wanted) if isinstance(wanted, type) else wanted(message):
                    return seen
        raise AssertionError("unreachable: an inbox never closes")

    async def run(self, line):
        """The replies to one command."""
        self.type(line)
        return await self.until(Receipt)

    async def wish(self, text="make it daytime"):
        """All that one request sends, for a player with the overlay."""
        self.type(f"mclawd {text}")
        return await self.until(lambda message: is_event(Event.DONE)(message) or message == Receipt(False))

    async def until_said(self, words):
        return await self.until(lambda message: isinstance(message, Chat) and words in message.plain)

    async def question(self):
        return (await self.until(OpenQuestion))[-1].payload()

    def answer(self, question, choice):
        self.relay.client.answer(question.question_id, choice, self.id)


class Relay:
    """`calls` has each call with its player. `handlers` maps a method to `async (player, call) -> Result`."""

    def __init__(self):
        self.client = None
        self.calls = []
        self.handlers = {}
        self.everything = Transcript()
        self._inboxes = defaultdict(lambda: trio.open_memory_channel(float("inf")))

    @property
    def commands(self):
        return [call.arguments[0] for _, call in self.calls if call.method == "run_command"]

    @property
    def console(self):
        return Player(self, NIL)

    def inbox(self, player):
        return self._inboxes[player][1]

    async def join(self, name="Steve", *, level=4, mod=True):
        """A player who is online and has had their sync packets. The same name gives the same UUID."""
        player = self.arrive(name, level=level, mod=mod)
        await player.run("mineclawd help help")
        return player

    def arrive(self, name="Steve", *, level=4, mod=True):
        player = Player(self, uuid.uuid5(uuid.NAMESPACE_OID, name), level)
        player.send(Join(name))
        if mod:
            player.send(ClientReady(True))
        return player

    async def _answer(self, player, call):
        self.calls.append((player, call))
        if handler := self.handlers.get(call.method):
            return await handler(player, call)
        return Result(call.id, Status.DONE, 1, ("Done",))

    async def _collect(self):
        async for player, message in self.client:
            self.everything.append(message)
            self._inboxes[player][0].send_nowait(message)


@asynccontextmanager
async def linked(root, facts=None, methods=("run_command",)):
    """A game link to the server on `root`, or with no methods a terminal."""
    relay = Relay()
    handlers = dict.fromkeys(methods, relay._answer)
    async with (
        connect(root, facts=FACTS | (facts or {}), methods=handlers) as relay.client,
        background() as tasks,
    ):
        tasks.start_soon(relay._collect)
        yield relay


@dataclass
class Rig:
    root: object
    model: object
    server: object
    relay: Relay = None
    steve: Player = None

    @property
    def game(self):
        return self.server.games[0]

    def stored(self, player=None):
        """The active session's file."""
        player = player or self.steve
        folder = self.root / "mineclawd" / "sessions" / ("Server" if player.id == NIL else str(player.id))
        active = json.loads((folder / "active.json").read_text())["activeSessionId"]
        return json.loads((folder / f"{active}.json").read_text("utf-8"))

    def results(self):
        """The tool results in the last OpenAI request."""
        return [each["content"] for each in self.model.requests[-1]["messages"] if each["role"] == "tool"]

    def system_prompt(self):
        return self.model.requests[-1]["messages"][0]["content"]

    def tools(self):
        return [each["function"]["name"] for each in self.model.requests[-1]["tools"]]


@asynccontextmanager
async def serving(root, script=(), *, asides=None, **settings):
    """The server and its model, with no link yet. Every endpoint is on loopback."""
    async with serve_model(script if callable(script) else list(script), asides=asides) as model:
        endpoints = dict.fromkeys(
            ["endpoint", "vertexEndpoint", "tavilyEndpoint", "modrinthEndpoint"], model.endpoint
        )
        write_settings(root, **(endpoints | {"apiKey": KEY, "vertexApiKey": KEY} | settings))
        async with open_server(Options([root], port=0)) as server:
            yield Rig(root, model, server)


@asynccontextmanager
async def playing(root, script=(), *, facts=None, methods=("run_command",), level=4, mod=True, **settings):
    """`serving`, with a game link and the operator Steve online."""
    async with serving(root, script, **settings) as rig, linked(root, facts, methods) as rig.relay:
        rig.steve = await rig.relay.join(level=level, mod=mod)
        yield rig
