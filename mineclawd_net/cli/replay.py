"""`mineclawd-net replay`: run a capture again and compare, or play it to a real relay."""

import argparse
import logging
from pathlib import Path

import trio

from mineclawd_net.capture import records
from mineclawd_net.capture.compare import first_difference
from mineclawd_net.capture.playback import play, shows_of
from mineclawd_net.capture.reading import open_capture, read_events
from mineclawd_net.capture.recording import Recording, check_size
from mineclawd_net.capture.replay import replay
from mineclawd_net.capture.selection import Selection
from mineclawd_net.errors import UsageError
from mineclawd_net.logs import log_to_stderr


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a capture; with --to-relay also a pcap")
    parser.add_argument(
        "--requests", action="store_true", help="also compare the bodies sent to models and web services"
    )
    parser.add_argument("--verbose", action="store_true", help="show the replayed server's log")
    live = parser.add_argument_group("playing to a real relay")
    live.add_argument(
        "--to-relay",
        type=Path,
        metavar="DIR",
        help="be the server of this gameDir, and play what players saw",
    )
    live.add_argument("--speed", type=float, default=1, help="2 plays twice as fast (default: 1)")
    live.add_argument("--player", action="append", default=[], help="whose packets to play: a name or a UUID")


def run(arguments: argparse.Namespace) -> int:
    if arguments.to_relay:
        return _play(arguments)
    if arguments.speed != 1 or arguments.player:
        raise UsageError("--speed and --player need --to-relay.")
    log_to_stderr(logging.INFO if arguments.verbose else logging.ERROR)
    with open_capture(arguments.file) as file:
        recording = Recording(file)
    if difference := first_difference(recording, replay(recording), arguments.requests):
        print(difference)
        return 1
    frames = sum(isinstance(each, records.Framed) and each.side == "server" for each in recording.records)
    extent = "" if recording.is_whole else ", up to where the capture is cut off"
    print(
        f"The replay matches: {frames:,} frames from the server in {recording.records[-1].t:,.1f} s{extent}."
    )
    return 0


def _play(arguments: argparse.Namespace) -> int:
    if not arguments.speed > 0:
        raise UsageError("--speed must be more than 0.")
    with open_capture(arguments.file) as file:
        check_size(file)
        shows = shows_of(Selection((), arguments.player, (), flagged=False)(read_events(file)))
    log_to_stderr(logging.INFO)
    trio.run(play, shows, arguments.to_relay, arguments.speed)
    return 0
