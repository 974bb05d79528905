"""Finds the first real difference between what a server did when it was recorded and in a replay.

Each player's frames on each link are compared in their order, and so is what was asked of services for them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile, zip_longest
from operator import eq
from typing import Any
from uuid import UUID

import msgspec
from msgspec import UNSET, Struct

from mineclawd_net.capture import records
from mineclawd_net.capture.recording import Recording
from mineclawd_net.capture.replay import Replayed
from mineclawd_net.capture.requests import whole_body
from mineclawd_net.capture.timeline import fields, names_of
from mineclawd_net.text import ELLIPSIS, printable
from mineclawd_net.wire import bridge
from mineclawd_net.wire.channels import Event, OpenSessions, StreamEvent
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.frames import NIL, Frame
from mineclawd_net.wire.message import Message

CONTEXT_CHARS = 60

type _Place = tuple[str, UUID]
"""A link or a kind of service, and a player."""

_CLOCK_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?|\b\d+:\d\d:\d\d\b")
_EARLIEST_DATE_MS = 10**11
_UNREPEATABLE = {bridge.Challenge: "nonce", bridge.Welcome: "proof", bridge.Call: "id"}
# The bytes that caused these were no frames, or were never read, so the capture does not have them.
_UNRECORDED_CAUSES = (Code.MALFORMED, Code.TOO_LARGE, Code.SLOW_READER)


class _Item(Struct):
    time: float
    what: str
    fields: dict[str, Any]
    is_unfinished: bool = False
    """The text of a stream that had not ended. How much of it was out depends on the tick."""


class Difference(Struct, frozen=True):
    time: float
    place: str
    player: str
    what: str
    field: str
    recorded: str
    replayed: str

    def __str__(self) -> str:
        what = f"{self.what}, field {self.field}" if self.field else self.what
        return printable(
            f"The replay differs {self.time:.3f} s into the capture ({self.place}, {self.player}): {what}\n"
            f"  recorded: {self.recorded}\n  replayed: {self.replayed}"
        )


def first_difference(recording: Recording, replayed: Replayed, with_bodies: bool) -> Difference | None:
    expected = _Items(recording.records, {}, with_bodies)
    actual = _Items(replayed.output, replayed.renamed, with_bodies)
    differences = []
    for place in expected.by_place | actual.by_place:
        for old, new in zip_longest(expected.by_place[place], actual.by_place[place]):
            if old is None and not recording.is_whole:
                break
            if found := _compare(old, new):
                name = expected.names.get(place[1], "the console" if place[1] == NIL else str(place[1]))
                time = min(item.time for item in (old, new) if item)
                differences.append(Difference(time, place[0], name, *found))
                break
    return min(differences, key=lambda difference: difference.time, default=None)


class _Items:
    def __init__(
        self, source: Iterable[records.Record], renamed: Mapping[str, str], with_bodies: bool
    ) -> None:
        self.by_place: defaultdict[_Place, list[_Item]] = defaultdict(list)
        self.names: dict[UUID, str] = {}
        self._renamed = renamed
        self._text: dict[tuple[_Place, str], list[tuple[float, str]]] = {}
        self._streaming: set[_Place] = set()
        bodies: dict[int, bytes] = {}
        for record in source:
            match record:
                case records.Framed(side="server"):
                    self._add_frame(record)
                case records.Framed(channel=bridge.Join.channel):
                    with suppress(ProtocolError):
                        self.names[record.player] = bridge.Join.parse(record.body).name
                case records.Worked(question=question) if question:
                    item = _Item(record.started, record.name, {"command": question})
                    self.by_place[f"{record.name} of {record.game}", record.player].append(item)
                case records.Request():
                    item = _Item(record.t, f"{record.method} {record.url}", {})
                    if with_bodies:
                        bodies[record.id] = whole_body(record, bodies.get(record.like, b""))
                        item.fields["body"] = self._neutral(bodies[record.id].decode(errors="replace"))
                    self.by_place[f"HTTP of {record.game}", record.player].append(item)
        for place, request in list(self._text):
            self._end_text(place, request, is_unfinished=True)

    def _add_frame(self, record: records.Framed) -> None:
        place = f"link {record.link}", record.player
        message = None
        with suppress(ProtocolError):
            message = Frame(record.player, record.channel, record.body).message()
        match message:
            case bridge.Ping() | bridge.Pong():
                return
            case bridge.Goodbye(code=code) if code in _UNRECORDED_CAUSES:
                return
            case StreamEvent(request_id=request, event=Event.DELTA, text=text):
                self._text.setdefault((place, request), []).append((record.t, text))
                return
            case StreamEvent(request_id=request, event=event):
                self._end_text(place, request)
                (self._streaming.discard if event == Event.DONE else self._streaming.add)(place)
        values: dict[str, Any] = self._fields(message) if message else {"body": record.body.hex()}
        if (
            isinstance(message, OpenSessions)
            and place in self._streaming
            and isinstance(values["json"], dict)
        ):
            # It holds as much of the running request as had got that far at this very moment.
            values["json"] = {key: value for key, value in values["json"].items() if key != "history"}
        self.by_place[place].append(_Item(record.t, record.channel, values))

    def _end_text(self, place: _Place, request: str, is_unfinished: bool = False) -> None:
        """The DELTAs between two other events count as one, whatever else was sent among them."""
        if pieces := self._text.pop((place, request), None):
            values = {"event": "DELTA", "text": "".join(text for _, text in pieces)}
            self.by_place[place].append(_Item(pieces[0][0], StreamEvent.channel, values, is_unfinished))

    def _fields(self, message: Message) -> dict[str, Any]:
        kind, values = type(message), fields(message)
        values.pop(_UNREPEATABLE.get(kind, ""), None)
        # What a person reads comes first, so that a difference is shown there.
        keys = sorted(values, key=lambda key: key not in ("event", "plain"))
        is_timed = kind is bridge.Chat
        return {
            key: names.get(values[key], values[key])
            if (names := names_of(kind, key))
            else self._neutral(values[key], is_timed)
            for key in keys
        }

    def _neutral(self, value: Any, is_timed: bool = True) -> Any:
        """Without what belongs to one run alone. JSON in a string is opened, so that a field can be named."""
        if isinstance(value, str):
            with suppress(msgspec.DecodeError, RecursionError):
                if value.startswith(("{", "[")):
                    return self._neutral(msgspec.json.decode(value), is_timed)
            for ours, theirs in self._renamed.items():
                value = value.replace(ours, theirs)
            return _CLOCK_TIME.sub("<time>", value) if is_timed else value
        if isinstance(value, list | tuple):
            return [self._neutral(each, is_timed) for each in value]
        if isinstance(value, dict):
            return {
                key: "<time>" if _is_date(key, each) else self._neutral(each, is_timed)
                for key, each in value.items()
            }
        return value


def _is_date(key: str, value: object) -> bool:
    return key.endswith("EpochMillis") and isinstance(value, int) and value > _EARLIEST_DATE_MS


def _compare(old: _Item | None, new: _Item | None) -> tuple[str, str, str, str] | None:
    """What differs, in which field, and the two values."""
    if all(item is None or item.is_unfinished for item in (old, new)):
        shorter, longer = sorted((item.fields["text"] if item else "" for item in (old, new)), key=len)
        if longer.startswith(shorter):
            return None
    elif old and new and old.is_unfinished and str(new.fields.get("text")).startswith(old.fields["text"]):
        return None
    if old and new and old.what == new.what:
        found = next(_differing(old.fields, new.fields, ""), None)
        return (old.what, found[0].lstrip("."), *_excerpts(*found[1:])) if found else None
    what = "something else was sent" if old and new else "this was not sent" if old else "this is new"
    recorded, replayed = (
        f"{item.what} {_excerpts(item.fields, {})[0]}" if item else "nothing" for item in (old, new)
    )
    return what, "", recorded, replayed


def _differing(old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differing(old.get(key, UNSET), new.get(key, UNSET), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        for index, pair in enumerate(zip_longest(old, new, fillvalue=UNSET)):
            yield from _differing(*pair, f"{path}[{index}]")
    else:
        yield path, old, new


def _excerpts(old: Any, new: Any) -> tuple[str, str]:
    """Both values, around the place where they part."""
    texts = ["nothing" if value is UNSET else msgspec.json.encode(value).decode() for value in (old, new)]
    shared = sum(1 for _ in takewhile(bool, map(eq, *texts, strict=False)))
    start = max(shared - CONTEXT_CHARS, 0)
    end = start + 3 * CONTEXT_CHARS
    first, second = (
        ELLIPSIS * (start > 0) + text[start:end] + ELLIPSIS * (len(text) > end) for text in texts
    )
    return first, second
