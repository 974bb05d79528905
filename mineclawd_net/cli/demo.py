"""`mineclawd-net demo`."""

import argparse
import sys
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trio
from rich.text import Text

from mineclawd_net.cli.main import EXIT_FAILURE
from mineclawd_net.cli.stdin import is_terminal
from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.practice import stand_in
from mineclawd_net.practice.model import serve_model
from mineclawd_net.practice.tour import Tour
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import SETTINGS
from mineclawd_net.store.values import Url
from mineclawd_net.terminal.conversation import Ending
from mineclawd_net.terminal.keyboard import no_echo
from mineclawd_net.terminal.screen import RichScreen
from mineclawd_net.terminal.signals import until_signalled
from mineclawd_net.text import one_line

WORD_DELAY_S = 0.04

_INTRODUCTION = (
    "The real server runs here on a temporary gameDir. A small practice world is its game, and this "
    "terminal is its console. The tour types the first wish and answers its question.\n"
)
_STAND_IN = (
    "Model: a scripted stand-in, served over real HTTP. For a real one, set MINECLAWD_API_KEY, "
    "or give --endpoint and --model."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible service, for a real model")
    parser.add_argument("--model", metavar="NAME", help="the model to ask there")
    parser.epilog = "A key is taken from MINECLAWD_API_KEY. With only a key, the service is OpenAI."


def run(arguments: argparse.Namespace) -> int:
    screen, is_interactive = RichScreen(), is_terminal(sys.stdin, sys.stdout)
    tour = Tour(screen)
    with (
        TemporaryDirectory(prefix="mineclawd-demo-") as folder,
        no_echo() if is_interactive else nullcontext(),
    ):
        work = partial(_demo, Path(folder), arguments, tour, screen, is_interactive)
        return trio.run(partial(until_signalled, tour.conversation, work, outlives_ctrl_c=is_interactive))


async def _demo(
    root: Path, arguments: argparse.Namespace, tour: Tour, screen: RichScreen, is_interactive: bool
) -> int:
    gamedir = GameDir(root)
    async with AsyncExitStack() as held:
        if arguments.endpoint or arguments.model or gamedir.settings.current().api_key:
            about_model, hint = await _use_model(gamedir, arguments.endpoint, arguments.model), ""
        else:
            script = partial(stand_in.reply_to, word_delay_s=WORD_DELAY_S if is_interactive else 0)
            model = await held.enter_async_context(serve_model(script))
            await _use_model(gamedir, model.endpoint, "stand-in")
            about_model, hint = _STAND_IN, f"The stand-in only spots keywords: {stand_in.UNDERSTANDS}. "
        screen.show(
            Text.assemble(("mineclawd-net demo\n", "bold magenta"), (_INTRODUCTION + about_model, "dim"))
        )
        await held.enter_async_context(tour.running(root))
        ending = await tour.play()
        if is_interactive:
            await tour.let_user_type(root, hint)
    return 0 if is_interactive or ending is Ending.DONE else EXIT_FAILURE


async def _use_model(gamedir: GameDir, endpoint: str | None, name: str | None) -> str:
    """Returns a line that says which model it is."""
    given = {"endpoint": endpoint, "model": name}
    try:
        for setting in SETTINGS:
            if text := given.get(setting.name):
                await gamedir.settings.set(setting, setting.parse(text))
    except UserError as error:
        raise UsageError(str(error)) from None
    try:
        model = gamedir.settings.current().chat_model()
    except UserError:
        raise UsageError("OpenAI needs a key: set MINECLAWD_API_KEY, or give another --endpoint.") from None
    return one_line(f"Model: your own, {model.name} at {Url().show(model.endpoint)}.")
