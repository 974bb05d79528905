"""The runner as a relay and as the model, around the server under test."""

import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from uuid import UUID, uuid4

import javaproperties
import trio

from mineclawd_net.conformance.case import Broken, check
from mineclawd_net.conformance.control import name_of
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.program import Program, open_program
from mineclawd_net.conformance.stage import Stage
from mineclawd_net.errors import UserError
from mineclawd_net.link.dial import dial
from mineclawd_net.practice.model import TITLE, Request, ScriptedModel, ScriptedTurn, say, serve_model
from mineclawd_net.wire.bridge import Call, Challenge, Command, Hello, Join, Method, Welcome
from mineclawd_net.wire.channels import ClientReady, Event, StreamEvent
from mineclawd_net.wire.frames import NIL, Frame
from mineclawd_net.wire.handshake import VERSION, make_hello, proof
from mineclawd_net.wire.message import Message, Sender, to_json

API_KEY = "sk-conformance-0123456789abcdefghij"
LOOK_FOR_FILE_EVERY_S = 0.02


class Wish:
    """A prompt that is like no other, with the turns in which the model answers it."""

    def __init__(self, turns: Iterable[ScriptedTurn]) -> None:
        self.text = f"wish {secrets.token_hex(6)}"
        self.turns = iter(turns)
        self.requests: list[Request] = []

    def was_told(self, words: str) -> bool:
        """Whether a tool's result has given the model these words."""
        return any(words in str(result) for request in self.requests for result in request.results)


class Server:
    """The program and its model, which all stages share."""

    model: ScriptedModel

    def __init__(self, program: Program) -> None:
        self.program = program
        self.properties: dict[str, str] = {}
        self.wishes: list[Wish] = []

    def answer(self, request: Request) -> ScriptedTurn:
        for wish in self.wishes:
            if request.tools and wish.text in str(request.prompt):
                wish.requests.append(request)
                return next(wish.turns, say("That is all."))
        return say(TITLE)

    async def start(self) -> None:
        """Start it anew, and wait until it has written its file."""
        await self.program.stop()
        before = self._stamp()
        await self.program.start()
        with trio.move_on_after(self.program.start_within_s):
            while self._stamp() in (before, None):  # noqa: ASYNC110 - no event tells of another's file
                await trio.sleep(LOOK_FOR_FILE_EVERY_S)
            # As for a relay, a file that is not put in place at one stroke may be seen half written.
            self.properties = {}
            with suppress(OSError, ValueError):
                self.properties = javaproperties.loads(self.program.bridge_file.read_bytes())
            return
        raise self.program.failed(f"wrote no bridge.properties within {self.program.start_within_s:g} s")

    def _stamp(self) -> int | None:
        with suppress(OSError):
            return self.program.bridge_file.stat().st_mtime_ns
        return None


class ServerStage(Stage):
    tested = Sender.SERVER
    challenge: Challenge
    """That of the latest connection."""

    def __init__(self, server: Server, tasks: trio.Nursery, *, is_aside: bool = False) -> None:
        """A stage that `is_aside` links as a terminal, so as not to replace the main stage's game link."""
        super().__init__(server.program, tasks)
        self.server = server
        self._methods = () if is_aside else (Method.RUN_COMMAND,)
        self._gates: list[trio.Event] = []

    @property
    def secret(self) -> str:
        return self.server.properties.get("secret", "")

    async def open(
        self, facts: Mapping[str, str] | None = None, methods: Iterable[str] | None = None
    ) -> tuple[Peer, Hello]:
        file = self.server.properties
        try:
            stream = await dial(file["host"], int(file["port"]), file.get("tls_sha256", ""))
        except KeyError, ValueError, OverflowError, UserError:
            raise Broken("bridge.properties does not lead to a server that listens.", "D1") from None
        peer = self._adopt(stream, self.secret)
        self.challenge = await peer.expect(Challenge, rule="H1")
        check(len(peer.frames) == 1, "The challenge is not the only frame before the hello.", "H1")
        check(self.challenge.highest_version >= VERSION, "The challenge offers no version.", "H1")
        offered = self._methods if methods is None else methods
        hello = make_hello(self.challenge, file.get("game", ""), self.secret, facts or {}, offered)
        peer.watchers.append(_Watcher(hello))
        return peer, hello

    async def finish_handshake(self, peer: Peer, sent: Message) -> None:
        assert isinstance(sent, Hello)
        welcome = await peer.expect(Welcome, rule="H3")
        check(peer.frames[1].channel == Welcome.channel, "Another frame came before the welcome.", "H3")
        wanted = proof(self.secret, Sender.SERVER, self.challenge.nonce, sent.nonce, sent.game)
        check(welcome.proof == wanted, "The proof is wrong.", "H3")

    async def link(
        self, facts: Mapping[str, str] | None = None, methods: Iterable[str] | None = None
    ) -> Peer:
        peer, hello = await self.open(facts, methods)
        peer.send(hello)
        await self.finish_handshake(peer, hello)
        return peer

    async def game(self, **facts: str) -> tuple[Peer, UUID]:
        """A game link, and a new player with the mod."""
        peer = await self.link(facts)
        return peer, join(peer)

    def wish(self, *turns: ScriptedTurn) -> Wish:
        self.server.wishes.append(wish := Wish(turns))
        return wish

    def prompt(self, peer: Peer, player: UUID, *turns: ScriptedTurn, level: int = 4) -> Wish:
        """Have the player ask for something that the model answers with these turns."""
        wish = self.wish(*turns)
        command(peer, player, f"mclawd {wish.text}", level)
        return wish

    def gate(self) -> trio.Event:
        """For the model to stall at. It opens when the case is over, if not before."""
        self._gates.append(gate := trio.Event())
        return gate

    def send_name(self, peer: Peer, field: bytes, player: UUID) -> None:
        peer.send_body(Join.channel, field, player)

    async def _tidy(self, *, passed: bool) -> None:
        while self._gates:
            self._gates.pop().set()
        await self.hang_up()


class _Watcher:
    """Holds a link to the rules that apply to every frame of every case."""

    def __init__(self, hello: Hello) -> None:
        self._methods = hello.methods
        self._is_done: dict[tuple[UUID, str], bool] = {}

    def __call__(self, frame: Frame, message: Message | None) -> None:
        check(API_KEY.encode() not in frame.body, "The API key was sent.", "S9")
        if isinstance(message, Call):
            check(message.method in self._methods, f"The link did not offer {message.method!r}.", "C6")
        elif isinstance(message, StreamEvent):
            stream, event = (frame.player, message.request_id), message.event
            check(event <= max(Event), f"There is no event {event}.", "S1")
            check(not self._is_done.get(stream), "An event came after its stream's DONE.", "S2")
            check(
                (event == Event.START) != (stream in self._is_done),
                "START is not first, or comes twice.",
                "S1",
            )
            check(event != Event.DONE or not message.text, "DONE is not empty.", "S2")
            self._is_done[stream] = event == Event.DONE


def join(peer: Peer, player: UUID | None = None, *, has_mod: bool = True) -> UUID:
    player = player or uuid4()
    peer.send(Join(name_of(player)), player)
    if has_mod:
        peer.send(ClientReady(True), player)
    return player


def command(peer: Peer, player: UUID, line: str, level: int = 4) -> None:
    peer.send(Command(level, "Server" if player == NIL else "", line), player)


async def expect_event(peer: Peer, player: UUID, event: Event, text: str = "", rule: str = "") -> StreamEvent:
    """Take the first such event whose text holds `text`."""
    what = f"{event.name} with {text!r}" if text else event.name
    return await peer.expect(
        StreamEvent, player, lambda each: each.event == event and text in each.text, what=what, rule=rule
    )


@asynccontextmanager
async def open_server(command: str, start_within_s: float) -> AsyncIterator[Server]:
    """The server, running, and set up to use the scripted model."""
    async with open_program(command, start_within_s) as program:
        server = Server(program)
        async with serve_model(server.answer) as server.model:
            settings = {
                "provider": "OPENAI",
                "endpoint": server.model.endpoint,
                "apiKey": API_KEY,
                "model": "scripted",
                "summarizeModel": "scripted",
            }
            config = trio.Path(program.game_dir, "config", "mineclawd.json5")
            await config.parent.mkdir()
            await config.touch(0o600)
            await config.write_text(to_json(settings))
            await server.start()
            yield server
