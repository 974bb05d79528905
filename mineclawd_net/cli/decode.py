"""`mineclawd-net decode`: show a capture or a pcap."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mineclawd_net.capture.events import Event, Note
from mineclawd_net.capture.reading import open_capture, read_events
from mineclawd_net.capture.selection import Selection
from mineclawd_net.capture.timeline import Timeline, Totals, as_json
from mineclawd_net.errors import UsageError
lazy from mineclawd_net.capture.page import write_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a capture, pcap or pcapng; - for the standard input")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON Lines")
    form.add_argument("--full", action="store_true", help="show every field in full")
    form.add_argument(
        "--html", nargs="?", const="-", metavar="PAGE", help="write a web page, by default to the output"
    )
    parser.add_argument("--totals", action="store_true", help="print only the totals")
    only = parser.add_argument_group("filters", "Repeat one to allow more values.")
    only.add_argument("--channel", action="append", default=[], help="such as call, or 'mineclawd:*'")
    only.add_argument("--player", action="append", default=[], help="a name, or a UUID's first 8 or more")
    only.add_argument("--request", action="append", default=[], metavar="ID", help="an id, or its start")
    only.add_argument("--flagged", action="store_true", help="only packets that break a rule")


def run(arguments: argparse.Namespace) -> int:
    select = Selection(arguments.channel, arguments.player, arguments.request, arguments.flagged)
    with open_capture(arguments.file) as file:
        events = select(read_events(file))
        if arguments.html:
            if (
                Path(arguments.html).exists()
                and Path(arguments.html).resolve() == Path(arguments.file).resolve()
            ):
                raise UsageError("The page would overwrite the capture: give it another name.")
            write_page(events, Path(arguments.file).name, arguments.html)
        elif arguments.totals:
            _print_totals(events, arguments.json)
        elif arguments.json:
            _print_json(events)
        else:
            _print_timeline(events, arguments.full)
    return 0


def _print_totals(events: Iterable[Event], in_json: bool) -> None:
    totals = Totals()
    for event in events:
        totals.add(event)
    print(msgspec.json.encode(totals.as_json()).decode() if in_json else "\n".join(totals.lines()))


def _print_json(events: Iterable[Event]) -> None:
    for event in events:
        if not isinstance(event, Note) or event.kind.hides_packets:
            sys.stdout.buffer.write(msgspec.json.encode(as_json(event)) + b"\n")


def _print_timeline(events: Iterable[Event], full: bool) -> None:
    timeline, totals = Timeline(full), Totals()
    for event in events:
        totals.add(event)
        sys.stdout.write("\n".join(timeline.lines(event)) + "\n")
    print("", *totals.lines(), sep="\n")
