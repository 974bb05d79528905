"""`mineclawd-net serve`."""

import argparse
import gc
import logging
import signal
import sys
from functools import partial
from pathlib import Path

import trio

from mineclawd_net.errors import UserError
from mineclawd_net.logs import log_to_stderr
from mineclawd_net.server.game import Game
from mineclawd_net.server.service import DEFAULT_HOST, DEFAULT_PORT, Options, open_server
from mineclawd_net.server.upkeep import watch_settings
lazy from mineclawd_net.capture.recorder import open_recorded_server

THREAD_SLICE_S = 0.001
"""While a thread computes, the streams wait this long after each system call. Python's own is 5 ms."""

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--game-dir",
        type=Path,
        action="append",
        required=True,
        metavar="DIR",
        help="a game's folder; repeat it to serve several",
    )
    add("--host", default=DEFAULT_HOST, help="the address to listen on (default: %(default)s)")
    add("--port", type=_port, default=DEFAULT_PORT, help="0 picks a free one (default: %(default)s)")
    add(
        "--advertise-host",
        default="",
        metavar="HOST",
        help="the address that relays dial, if it is not --host",
    )
    security = parser.add_mutually_exclusive_group()
    security.add_argument("--tls", action="store_true", help="encrypt links; relays pin the certificate")
    security.add_argument(
        "--unsafe-no-tls", action="store_true", help="listen beyond loopback with no encryption"
    )
    add("--capture", type=Path, metavar="FILE", help="record to this new file, for decode and replay")
    add("--verbose", action="store_true", help="also log dropped packets and connections that say nothing")


def run(arguments: argparse.Namespace) -> int:
    sys.setswitchinterval(THREAD_SLICE_S)
    gc.freeze()  # What has been imported lives for good, and would only lengthen each full collection.
    trio.run(_serve, arguments)
    return 0


async def _serve(arguments: argparse.Namespace) -> None:
    formatter = log_to_stderr(logging.DEBUG if arguments.verbose else logging.INFO)
    options = Options(
        arguments.game_dir,
        arguments.host,
        arguments.port,
        arguments.advertise_host,
        arguments.tls,
        arguments.unsafe_no_tls,
    )
    serving = open_recorded_server(options, arguments.capture) if arguments.capture else open_server(options)
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with serving as server:
            formatter.redact = server.redact
            log.info("Listening on %s port %d", options.host, server.port)
            for game in server.games:
                _introduce(game)
                game.spawn(partial(watch_settings, game))
            await anext(signals)
            log.info("Shutting down")


def _introduce(game: Game) -> None:
    log.info("%s: serving %s", game.name, game.dir.root)
    try:
        game.dir.settings.current().chat_model()
    except UserError as error:
        log.warning("%s: %s", game.name, error)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError("a port is a number from 0 to 65535")
    return int(text)
