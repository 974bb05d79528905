"""The numbered rules of `protocol/README.md` whose breach shows in the packets alone."""

from collections.abc import Iterator
from uuid import UUID

from mineclawd_net.capture.events import Flag, Happening, Packet, Side
from mineclawd_net.wire.bridge import Call, Challenge, Command, Goodbye, Hello, Result, Status, Welcome
from mineclawd_net.wire.channels import Event, OpenQuestion, StreamEvent
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.frames import MESSAGES, NIL
from mineclawd_net.wire.message import JsonMessage, Message, Sender

MAX_OPEN = 4_096
"""Streams or calls on one link. Past that, the checks that need a complete history stop."""
MAX_OPTIONS = 6

_HANDSHAKE: tuple[tuple[type[Message], str], ...] = ((Challenge, "H1"), (Hello, "H2"), (Welcome, "H3"))
_EVENTS = frozenset(Event)


def bad_framing(error: ProtocolError) -> Flag:
    answer = "F3" if error.code is Code.TOO_LARGE else "F4"
    return Flag("F9", f"not a frame, so {answer} ends the link")


class LinkRules:
    """`start` is how the link began, or None if part of it is missing from the capture."""

    def __init__(self, start: Happening | None) -> None:
        self._is_whole = start is not None
        self._steps = list(_HANDSHAKE) if start is Happening.OPENED else []
        self._methods: tuple[str, ...] | None = None
        self._streams: dict[tuple[UUID, str], int] = {}
        """The last event of each stream that has not ended."""
        self._ended: dict[UUID, str] = {}
        self._calls: dict[int, tuple[UUID, int]] = {}

    def check(self, packet: Packet) -> Iterator[Flag]:
        message, channel = packet.message, packet.frame.channel
        if self._steps and not isinstance(message, Goodbye):
            step, rule = self._steps[0]
            if isinstance(message, step) and packet.player == NIL:
                del self._steps[0]
            else:
                yield Flag("H2" if packet.side is Side.RELAY else rule, f"the next step is {step.channel}")
        if packet.error:
            yield Flag("T2" if "Str(" in packet.error else "F9", packet.error)
        elif message is None:
            return
        elif MESSAGES[channel].sender not in (Sender.EITHER, packet.side.sender):
            yield Flag("F9", f"a {packet.side} does not send {channel}")
        elif isinstance(message, StreamEvent):
            yield from self._check_stream(packet.player, message)
        elif isinstance(message, JsonMessage):
            yield from _check_json(message)
        elif isinstance(message, Hello):
            self._methods = message.methods
        elif isinstance(message, Command):
            yield from _check_command(packet.player, message)
        elif isinstance(message, Call):
            yield from self._check_call(packet.player, message)
        elif isinstance(message, Result):
            yield from self._check_result(packet.player, message)
        if max(len(self._streams), len(self._ended), len(self._calls)) > MAX_OPEN:
            self._is_whole, self._streams, self._ended, self._calls = False, {}, {}, {}

    def _check_stream(self, player: UUID, message: StreamEvent) -> Iterator[Flag]:
        key, event = (player, message.request_id), message.event
        last = self._streams.get(key)
        if event not in _EVENTS:
            yield Flag("S1", f"there is no event {event}")
        if self._ended.get(player) == message.request_id:
            yield Flag("S2", "the stream has had its DONE")
            return
        if event == Event.START and last is not None:
            yield Flag("S1", "the stream has had its START")
        elif event != Event.START and last is None and self._is_whole:
            yield Flag("S1", "the stream has had no START")
        elif last == Event.ERROR and event != Event.DONE:
            yield Flag("S3", "DONE must follow ERROR")
        if event == Event.START and last is None:
            for other in [other for other in self._streams if other[0] == player]:
                del self._streams[other]
                yield Flag("S2", f"stream {other[1]} has had no DONE")
        if event == Event.DONE:
            self._streams.pop(key, None)
            self._ended[player] = message.request_id
            if message.text:
                yield Flag("S2", "DONE must be empty")
        else:
            self._streams[key] = event

    def _check_call(self, player: UUID, call: Call) -> Iterator[Flag]:
        if self._methods is not None and call.method not in self._methods:
            yield Flag("C6", f"the link did not offer {call.method}")
        if call.id in self._calls:
            yield Flag("C7", f"call {call.id} is already waiting for its result")
        self._calls[call.id] = (player, call.level)

    def _check_result(self, player: UUID, result: Result) -> Iterator[Flag]:
        if (call := self._calls.pop(result.id, None)) is None:
            if self._is_whole:
                yield Flag("C1", f"no call {result.id} is waiting for a result")
        elif call[0] != player:
            yield Flag("C1", "a result must have its call's UUID")
        elif call[1] < 2 and result.status in (Status.DONE, Status.FAILED):
            yield Flag("C3", f"a call at level {call[1]} must be denied")


def _check_json(message: JsonMessage[object]) -> Iterator[Flag]:
    try:
        message.payload()
    except ProtocolError as error:
        yield Flag("F9", str(error))
    else:
        if isinstance(message, OpenQuestion) and len(message.payload().options) > MAX_OPTIONS:
            yield Flag("S6", "a question has too many options")


def _check_command(player: UUID, command: Command) -> Iterator[Flag]:
    if command.line.startswith("/"):
        yield Flag("P5", "a command is sent without its slash")
    if command.source and player != NIL:
        yield Flag("P5", "only the nil UUID has a source")
