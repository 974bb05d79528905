"""Events as lines of text or of JSON, and their totals."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import asdict

from mineclawd_net.capture import events
from mineclawd_net.capture.events import Exchange, Note, Packet, Side
from mineclawd_net.conformance.rules import rule_text
from mineclawd_net.text import ELLIPSIS, printable
from mineclawd_net.wire import bridge
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import MESSAGES, NIL
from mineclawd_net.wire.message import Message

SHOWN_CHARS = 160
ID_CHARS = 8

_NAMED: dict[tuple[type[Message], str], dict[int, str]] = {
    (StreamEvent, "event"): {each: each.name for each in Event},
    (bridge.Result, "status"): {each: each.name.lower() for each in bridge.Status},
    (bridge.Chat, "audience"): {each: each.name.lower() for each in bridge.Audience},
}
# These would crowd out what a reader looks for. `--full` shows them.
_NOISE = ("component", "nonce", "proof", "time_limit_ms")


def names_of(kind: type[Message], field: str) -> dict[int, str]:
    """The names of a field's numbers, if they have any."""
    return _NAMED.get((kind, field), {})


def fields(message: Message) -> dict[str, Any]:
    """A message's fields for JSON: bytes are in hex, and an optional field that was left out is None."""
    return {key: value.hex() if type(value) is bytes else value for key, value in asdict(message).items()}


def as_json(event: events.Event) -> dict[str, Any]:
    line: dict[str, Any] = {"type": type(event).__name__.lower(), "time": round(event.time, 6)}
    if not isinstance(event, Packet):
        return line | {key: value for key, value in asdict(event).items() if key not in line}
    line |= {
        "link": event.link,
        "from": event.side,
        "player": event.player,
        "name": event.name,
        "request": event.request,
        "channel": event.frame.channel,
        "body": event.frame.body.hex(),
        "fields": fields(event.message) if event.message else {},
        "flags": event.flags,
    }
    return line


def who(event: Packet | Exchange) -> str:
    return event.name or ("" if event.player == NIL else str(event.player)[:ID_CHARS])


def summary(packet: Packet, full: bool = False) -> str:
    """What a packet says, on one line."""
    message = packet.message
    if message is None:
        return _shown(packet.frame.body.hex(), full)
    if isinstance(message, StreamEvent):
        event = _NAMED[StreamEvent, "event"].get(message.event, message.event)
        request = message.request_id if full else message.request_id[:ID_CHARS]
        return f"{request} {event} {_shown(message.text, full) if message.text else ''}".rstrip()
    return " ".join(
        f"{key}={names.get(value, value) if (names := names_of(type(message), key)) else _shown(value, full)}"
        for key, value in fields(message).items()
        if value is not None and (full or key not in _NOISE)
    )


def _shown(value: object, full: bool) -> str:
    is_json = isinstance(value, str) and value.startswith('{"') and value.endswith("}")
    text = str(value) if is_json else msgspec.json.encode(value).decode()
    return text if full or len(text) <= SHOWN_CHARS else text[:SHOWN_CHARS] + ELLIPSIS


def date(time: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return "an impossible date"


def _safe(line: str) -> str:
    return printable(line).replace("\n", " ")


class Timeline:
    def __init__(self, full: bool) -> None:
        self._full = full
        self._start: float | None = None

    def lines(self, event: events.Event) -> Iterator[str]:
        if self._start is None:
            self._start = event.time
            yield f"Times are seconds after {date(event.time)}. → goes to the server, ← comes from it.\n"
        match event:
            case Packet():
                channel = event.frame.channel
                name = channel.partition(":")[2] if channel in MESSAGES else channel
                arrow = "←" if event.side is Side.SERVER else "→"
                text = f"#{event.link:<3}{who(event):<17}{arrow} {name:<22}{summary(event, self._full)}"
            case Exchange():
                took = event.time - event.started
                text = f"{'':<4}{who(event):<17}⇄ {event.what}: {event.outcome} after {took:.3f} s"
            case Note():
                kind = f"{event.kind.upper()}: " if event.kind.hides_packets else ""
                link = f"#{event.link}" if event.link else ""
                text = f"{link:<21}· {kind}{event.text}"
        yield _safe(f"{event.time - self._start:10.3f}  {text}").rstrip()
        for flag in () if isinstance(event, Exchange) else event.flags:
            yield _safe(f"{'':<33}! breaks {flag.rule}: {flag.text}")


class Totals:
    def __init__(self) -> None:
        self.packets: Counter[str] = Counter()
        self.body_bytes: Counter[str] = Counter()
        self.rules: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self.requests = self.exchanges = 0
        self._times: list[float] = []

    @property
    def seconds(self) -> float:
        return self._times[-1] - self._times[0] if self._times else 0.0

    def add(self, event: events.Event) -> None:
        self._times[1:] = [event.time]
        if isinstance(event, Exchange):
            self.exchanges += 1
            return
        for flag in event.flags:
            self.rules[flag.rule] += 1
        if isinstance(event, Note):
            self.notes[event.kind] += event.kind.hides_packets
            return
        channel = event.frame.channel if event.frame.channel in MESSAGES else "unknown channels"
        self.packets[channel] += 1
        self.body_bytes[channel] += len(event.frame.body)
        self.requests += isinstance(event.message, StreamEvent) and event.message.event == Event.START

    def as_json(self) -> dict[str, Any]:
        return {
            "type": "totals",
            "seconds": round(self.seconds, 6),
            "requests": self.requests,
            "exchanges": self.exchanges,
            "packets": self.packets,
            "body_bytes": self.body_bytes,
            "rules": self.rules,
            "notes": +self.notes,
        }

    def headline(self) -> str:
        counts = {"packet": self.packets.total(), "request": self.requests, "exchange": self.exchanges}
        parts = [f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items() if count]
        return f"{', '.join(parts)} in {self.seconds:,.1f} s" if parts else "No MineClawd packets"

    def lines(self) -> Iterator[str]:
        yield self.headline()
        for channel, count in self.packets.most_common():
            yield f"{count:12,}  {channel:<34}{self.body_bytes[channel]:>14,} bytes"
        for kind, count in (+self.notes).items():
            yield f"{count:12,}  marked {kind.upper()}"
        for rule, count in sorted(self.rules.items()):
            yield f"{count:12,}  break {rule}: {rule_text(rule)}"
