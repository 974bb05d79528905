"""`mineclawd-net ask`."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial

import trio

from mineclawd_net.cli.game_dir import add_game_dir
from mineclawd_net.cli.main import EXIT_FAILURE, EXIT_INTERRUPTED
from mineclawd_net.cli.stdin import is_terminal, read_text
from mineclawd_net.client import LinkClosed
from mineclawd_net.errors import UserError
from mineclawd_net.terminal.conversation import (
    MAX_WISH_UNITS,
    Choice,
    Conversation,
    Ending,
    Screen,
    wish_command,
)
from mineclawd_net.terminal.joining import join
from mineclawd_net.terminal.plain import PlainScreen
from mineclawd_net.terminal.signals import until_signalled
from mineclawd_net.wire.payloads import Question
lazy from mineclawd_net.terminal.keyboard import Keyboard, no_echo
lazy from mineclawd_net.terminal.menu import choose
lazy from mineclawd_net.terminal.screen import RichScreen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_dir(parser)
    parser.add_argument("text", nargs="+", metavar="TEXT", help="the prompt, or - to read it from stdin")
    parser.add_argument("--new", action="store_true", help="start a session, instead of going on in the last")
    parser.add_argument("--quiet", action="store_true", help="leave out progress, but not problems")


def run(arguments: argparse.Namespace) -> int:
    wish = read_text("prompt", MAX_WISH_UNITS) if arguments.text == ["-"] else " ".join(arguments.text)
    command = wish_command(wish)
    screen: Screen = PlainScreen(is_quiet=arguments.quiet)
    with ExitStack() as held:
        if is_terminal(sys.stdin, sys.stdout, sys.stderr) and not arguments.quiet:
            screen = RichScreen()
            held.enter_context(no_echo())
        conversation = Conversation(screen, None)
        if is_terminal(sys.stdin, sys.stderr):
            conversation.choose = partial(_choose, conversation)
        return trio.run(until_signalled, conversation, partial(_ask, conversation, arguments, command))


async def _ask(conversation: Conversation, arguments: argparse.Namespace, command: str) -> int:
    async with join(arguments.game_dir) as joined:
        try:
            conversation.attach(joined.client)
            if arguments.new and await conversation.run("mineclawd sessions new") is not Ending.DONE:
                return EXIT_FAILURE
            ending = await conversation.run(command)
        except LinkClosed as reason:
            raise UserError(f"The link to the server ended before the answer did: {reason}.") from None
    return {Ending.DONE: 0, Ending.STOPPED: EXIT_INTERRUPTED}.get(ending, EXIT_FAILURE)


async def _choose(conversation: Conversation, question: Question) -> Choice:
    return await choose(Keyboard(), conversation.stop, question)
