"""Reads any kind of capture as a stream of events."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from mineclawd_net.capture import pcap, records
from mineclawd_net.capture.events import Event, Exchange, Happening, Note, Packet, Side
from mineclawd_net.capture.follower import Follower, remember
from mineclawd_net.capture.traffic import read_pcap
from mineclawd_net.errors import UsageError
from mineclawd_net.wire.frames import Frame

BUFFER_BYTES = 1024 * 1024

_SIDES = {side.value: side for side in Side}


@contextmanager
def open_capture(path: str) -> Iterator[io.BufferedReader]:
    """`-` is the standard input."""
    try:
        source = sys.stdin.fileno() if path == "-" else Path(path)
        file = open(source, "rb", BUFFER_BYTES, closefd=path != "-")  # noqa: SIM115 (closed below)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        yield cast(io.BufferedReader, file)


def read_events(file: io.BufferedReader) -> Iterator[Event]:
    """Each with its player's name, its request and the rules that it breaks."""
    if pcap.is_pcap(file.peek(4)):
        events = read_pcap(file)
    elif header := records.read_header(file):
        events = _recorded(file, header.started_ms / 1000)
    else:
        raise UsageError("This file is not a capture from `serve --capture`, a pcap or a pcapng.")
    return map(Follower().follow, events)


def _recorded(file: IO[bytes], start: float) -> Iterator[Event]:
    running: dict[int, Exchange] = {}
    time = start
    for record in records.read_records(file):
        if isinstance(record, records.Unreadable):
            kind, fault = (Happening.CUT, "cut off") if record.cut else (Happening.GAP, "damaged")
            yield Note(time, 0, kind, f"line {record.line:,} is {fault}")
            continue
        time = start + record.t
        match record:
            case records.Framed():
                frame = Frame(record.player, record.channel, record.body)
                yield Packet.read(time, record.link, _SIDES[record.side], frame)
            case records.Chunk():
                if (exchange := running.get(record.id)) and exchange.first_byte is None:
                    exchange.first_byte = time
            case records.Opened():
                yield Note(time, record.link, Happening.OPENED, f"bridge link from {record.peer}")
            case records.Closed():
                yield Note(time, record.link, Happening.CLOSED, record.reason)
            case records.Request():
                what = f"{record.method} {record.url}"
                remember(running, record.id, Exchange(time, record.player, what, "", time))
            case records.Worked() if record.question:
                outcome = records.ABANDONED if record.cancelled else record.error or record.result
                what = f"{record.name} {record.question}"
                yield Exchange(time, record.player, what, outcome, start + record.started)
            case records.Response() if record.id in running:
                running[record.id].outcome = str(record.status)
            case records.Ended() if record.id in running:
                exchange = running.pop(record.id)
                # A reader leaves a stream at its last event, so being abandoned after a status is no fault.
                if not exchange.outcome or record.how not in (records.COMPLETE, records.ABANDONED):
                    exchange.outcome = f"{exchange.outcome} {record.how} {record.message}".strip()
                exchange.time = time
                yield exchange
    for exchange in running.values():
        exchange.time, exchange.outcome = time, f"{exchange.outcome} unfinished".strip()
        yield exchange
