"""`mineclawd-net chat`."""

import argparse
import sys
from functools import partial
from pathlib import Path

import trio
from rich.text import Text

from mineclawd_net import __version__
from mineclawd_net.cli.game_dir import add_game_dir
from mineclawd_net.cli.main import EXIT_FAILURE
from mineclawd_net.cli.stdin import is_terminal, read_line
from mineclawd_net.terminal.chat import Chat
from mineclawd_net.terminal.conversation import Conversation, Ending, command_for
from mineclawd_net.terminal.joining import join
from mineclawd_net.terminal.keyboard import no_echo
from mineclawd_net.terminal.plain import PlainScreen
from mineclawd_net.terminal.screen import RichScreen
from mineclawd_net.terminal.signals import until_signalled
from mineclawd_net.terminal.status import read_status
from mineclawd_net.text import one_line
from mineclawd_net.wire.channels import TEXT_UNITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_dir(parser)
    parser.epilog = "With no terminal it runs each line of stdin: echo /status | mineclawd-net chat …"


def run(arguments: argparse.Namespace) -> int:
    root = arguments.game_dir.resolve()
    if not is_terminal(sys.stdin, sys.stdout):
        plain = PlainScreen()
        conversation = Conversation(plain, None)
        return trio.run(until_signalled, conversation, partial(_run_lines, root, conversation, plain))
    screen = RichScreen()
    conversation = Conversation(screen, None)
    work = partial(_chat, root, conversation, screen)
    with no_echo():
        return trio.run(partial(until_signalled, conversation, work, outlives_ctrl_c=True))


async def _chat(root: Path, conversation: Conversation, screen: RichScreen) -> int:
    chat = Chat(root, conversation, screen, {})
    unsent = None
    while True:
        async with join(root) as (client, is_own):
            status = await read_status(client)
            server = "running here, until you leave" if is_own else "joined"
            details = f"Server: {server}\nGame link: {status.game_link}\nModel: {status.model}"
            place = f" {__version__} on {one_line(str(root))}\n"
            screen.show(Text.assemble(("mineclawd-net", "bold magenta"), place, (details, "dim")))
            conversation.attach(client)
            while command := unsent or await chat.read():
                # Waiting for a line gives a server that is being restarted the time to take the lock.
                if unsent := command if client.link.closed else None:
                    break
                await chat.run(command)
            else:
                return 0


async def _run_lines(root: Path, conversation: Conversation, screen: PlainScreen) -> int:
    """It ends at the first line that fails, since later ones may rest on it."""
    async with join(root) as joined:
        conversation.attach(joined.client)
        while line := await trio.to_thread.run_sync(read_line, TEXT_UNITS, abandon_on_cancel=True):
            if line.strip():
                command = command_for(line.strip())
                screen.replies_are_output = not command.startswith("mclawd")
                if await conversation.run(command) is not Ending.DONE:
                    return EXIT_FAILURE
    return 0
