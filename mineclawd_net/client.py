"""The client end of the bridge, for terminals, test tools and your own scripts.

    async with connect("my-server") as client:
        print(await client.ask("make it daytime"))

A client is a terminal, unless it offers the method `run_command`: then it is the game link, and can
play any number of players. The messages are in `mineclawd_net.wire.channels` and `.bridge`.
"""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self
from uuid import UUID

import trio

from mineclawd_net.errors import UserError
from mineclawd_net.link.connection import Link, LinkClosed, Tap, open_link
from mineclawd_net.link.dial import NoServer, dial
from mineclawd_net.link.handshake import greet
from mineclawd_net.store.bridge_file import read_bridge_file
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Call, Chat, Command, Receipt, Result, Status
from mineclawd_net.wire.channels import ClientReady, Event, OpenQuestion, QuestionResponse, StreamEvent
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import Message, Sender, to_json
from mineclawd_net.wire.payloads import Answer

__all__ = ["NIL", "Client", "LinkClosed", "MethodHandler", "NoServer", "Received", "RequestFailed", "connect"]

CONSOLE = "Server"
TERMINAL_FACTS = {"tool_status": "json", "markup": "markdown", "receipts": "true"}
MAX_UNREAD_MESSAGES = 10_000
"""With this many unread, the client stops reading, and the server will in time drop it."""

type MethodHandler = Callable[[UUID, Call], Awaitable[Result]]


class Received(NamedTuple):
    player: UUID
    message: Message


class RequestFailed(UserError):
    """The server refused a prompt, or ended it with an error."""


class Client:
    """Made by `connect`. Iterating gives each message from the server until the link closes."""

    def __init__(self, link: Link, methods: Mapping[str, MethodHandler], has_receipts: bool) -> None:
        self.link = link
        self._methods = methods
        self._has_receipts = has_receipts
        self._arrived, self._unread = trio.open_memory_channel[Received](MAX_UNREAD_MESSAGES)

    def send(self, message: Message, player: UUID = NIL) -> None:
        """Queue any message. The nil UUID is the console."""
        self.link.send(message, player)

    def command(self, line: str, player: UUID = NIL, *, level: int = 4) -> None:
        """Send `mclawd …` or `mineclawd …` as if the player had typed it."""
        self.send(Command(level, CONSOLE if player == NIL else "", line.removeprefix("/")), player)

    def answer(self, question_id: str, choice: int | str | None, player: UUID = NIL) -> None:
        """Answer a question with an option's index, with free text, or with None to skip it."""
        if isinstance(choice, int):
            answer = Answer(question_id, "option", choice, "")
        else:
            answer = Answer(question_id, "other" if choice else "skip", -1, choice or "")
        self.send(QuestionResponse(to_json(answer)), player)

    async def receive(self) -> Received:
        """The next message, other than a call or a ping. Raises `LinkClosed` after the last one."""
        with suppress(trio.EndOfChannel):
            return await self._unread.receive()
        raise self.link.closed or LinkClosed("the link has ended")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Received:
        return await anext(self._unread)

    async def ask(self, prompt: str, *, level: int = 4) -> str:
        """Run one request as the console, and return the model's text. Raises `RequestFailed`.

        Questions are skipped and approvals refused. Other messages that arrive meanwhile are dropped.
        """
        if not self._has_receipts:
            raise ValueError("ask() needs the fact receipts=true, to learn of a refusal")
        self.send(ClientReady(True))
        self.command(f"mclawd {prompt}", level=level)
        text, error, said = [], "", ""
        while True:
            match await self.receive():
                case player, _ if player != NIL:
                    pass
                case _, Chat(plain=said):
                    pass
                case _, Receipt(accepted=False):
                    raise RequestFailed(said)
                case _, OpenQuestion() as question:
                    self.answer(question.payload().question_id, None)
                case _, StreamEvent(event=Event.DELTA, text=piece):
                    text.append(piece)
                case _, StreamEvent(event=Event.ERROR, text=error):
                    pass
                case _, StreamEvent(event=Event.DONE) if error:
                    raise RequestFailed(error)
                case _, StreamEvent(event=Event.DONE):
                    return "".join(text)

    async def _read(self, tasks: trio.Nursery) -> None:
        with self._arrived, suppress(LinkClosed):
            while True:
                player, message = await self.link.receive()
                if isinstance(message, Call):
                    tasks.start_soon(self._serve_call, player, message)
                else:
                    await self._arrived.send(Received(player, message))

    async def _serve_call(self, player: UUID, call: Call) -> None:
        handler = self._methods.get(call.method)
        self.send(await handler(player, call) if handler else Result(call.id, Status.UNSUPPORTED), player)


@asynccontextmanager
async def connect(
    game_dir: str | os.PathLike[str],
    *,
    facts: Mapping[str, str] = TERMINAL_FACTS,
    methods: Mapping[str, MethodHandler] | None = None,
    tap: Tap | None = None,
) -> AsyncIterator[Client]:
    """Link to the server that serves `game_dir`, with the address and secret in its `bridge.properties`.

    `methods` answer the server's calls, each in a task of its own. Raises `NoServer` if none is running,
    and `LinkClosed` if the handshake fails.
    """
    found = read_bridge_file(Path(game_dir))
    if found is None:
        raise NoServer(f"No server has run on {game_dir} yet: start one with `mineclawd-net serve`.")
    stream = await dial(found.host, found.port, found.tls_sha256 or "")
    async with open_link(stream, Sender.SERVER, tap) as link, background() as tasks:
        await greet(link, found.game, found.secret, facts, methods or {})
        client = Client(link, methods or {}, has_receipts=facts.get("receipts") == "true")
        tasks.start_soon(client._read, tasks)
        yield client
