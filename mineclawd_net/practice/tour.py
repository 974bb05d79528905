"""The demo: the real server, the practice world and a terminal, each at its own end of a real link."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from pathlib import Path

import trio
from rich.text import Text

from mineclawd_net.client import Client, connect
from mineclawd_net.logs import log_to_stderr
from mineclawd_net.practice import world as practice
from mineclawd_net.practice.sights import Packets, PacketTap, world_panels
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.tasks import background
from mineclawd_net.terminal.conversation import Choice, Conversation, Ending, command_for, takes_free_text
from mineclawd_net.terminal.screen import RichScreen
from mineclawd_net.wire.payloads import Question
lazy from mineclawd_net.terminal.chat import Chat

WISH = "Make it a sunny day, and build Steve a shelter. Ask me what from."


class Tour:
    def __init__(self, screen: RichScreen) -> None:
        self.conversation = Conversation(screen, _first_option)
        self._screen = screen
        self._world = practice.World()
        self._last_shown = practice.World()
        self._packets = Packets()

    @asynccontextmanager
    async def running(self, root: Path) -> AsyncIterator[None]:
        formatter = log_to_stderr(logging.WARNING)
        world_tap, terminal_tap = (PacketTap(self._packets, name) for name in ("world", "terminal"))
        async with (
            open_server(Options([root], port=0)) as server,
            connect(root, facts=practice.FACTS, methods=self._world.methods, tap=world_tap) as game_link,
            connect(root, tap=terminal_tap) as terminal,
            background() as tasks,
        ):
            formatter.redact = server.redact
            tasks.start_soon(_discard_messages, game_link)
            await server.games[0].wait_for_relay()
            self.conversation.attach(terminal)
            yield

    async def play(self) -> Ending:
        self._screen.typed(WISH)
        ending = await self.conversation.run(command_for(WISH))
        self.show_changes()
        self.show_packets()
        return ending

    async def let_user_type(self, root: Path, hint: str) -> None:
        chat = Chat(
            root, self.conversation, self._screen, {"world": self.show_world, "packets": self.show_packets}
        )
        more = "/world shows the world, /packets the last request's packets, and /help the rest."
        self._screen.show(Text.assemble(("Your turn. ", "bold"), hint, more))
        while command := await chat.read():
            if command.startswith("mclawd"):
                self._packets.seen.clear()
            await chat.run(command)
            self.show_changes()

    def show_changes(self) -> None:
        if self._world != self._last_shown:
            self._screen.show(world_panels(Before=self._last_shown, After=self._world))
            self._last_shown = deepcopy(self._world)

    def show_world(self) -> None:
        self._screen.show(world_panels(Now=self._world))

    def show_packets(self) -> None:
        self._screen.show(Text("The packets that carried it, over TCP:", "bold"), "packets")
        self._screen.show(self._packets.table(), "packets")


async def _first_option(question: Question) -> Choice:
    """The tour answers for the user, but gives no approval."""
    await trio.lowlevel.checkpoint()
    return 0 if takes_free_text(question) else None


async def _discard_messages(client: Client) -> None:
    async for _ in client:
        pass
