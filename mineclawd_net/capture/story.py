"""Groups a capture's events into requests: what took the time in each, and what its player saw."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from uuid import UUID

from mineclawd_net.capture import events
from mineclawd_net.capture.events import Exchange, Note, Packet
from mineclawd_net.wire.bridge import Call, Chat, ChatReply, Command, Result
from mineclawd_net.wire.channels import Event, OpenQuestion, QuestionResponse, StreamEvent
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.message import from_json
from mineclawd_net.wire.payloads import Start, ToolStatus

_PROMPT = re.compile(r"(?:mclawd|mineclawd +prompt) +(.+)", re.DOTALL)
_ANSWER = re.compile(r"mineclawd +(choose|stop)\b")
_MODEL_URL = re.compile(r"/chat/completions|[gG]enerateContent")


@dataclass
class Span:
    kind: Literal["model", "tool", "wait"]
    label: str
    start: float
    end: float | None = None
    first_byte: float | None = None


class Line(NamedTuple):
    kind: Literal["player", "answer", "error", "tool", "question", "chat"]
    text: str
    """MineDown for an answer, an error or a tool, a text component for chat, and otherwise plain."""
    options: tuple[str, ...] = ()


@dataclass
class Story:
    """One request. A player without the overlay gets no stream, so theirs has no `id`."""

    prompt: str
    id: str = ""
    ended: bool = False
    failed: bool = False
    packets: list[Packet] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def start(self) -> float:
        return self.packets[0].time

    @property
    def end(self) -> float:
        return max([self.packets[-1].time, *(exchange.time for exchange in self.exchanges)])

    def spans(self) -> list[Span]:
        done = self.packets[-1].time if self.ended else self.end
        spans = [*_packet_spans(self.packets), *(_exchange_span(each, done) for each in self.exchanges)]
        for span in spans:
            span.end = self.packets[-1].time if span.end is None else span.end
        if not self.exchanges:
            spans += self._rest(spans)
        return sorted(spans, key=lambda span: span.start)

    def _rest(self, spans: list[Span]) -> list[Span]:
        """A pcap does not show the model's connection, but time that nothing else took was the model's."""
        rest, at = [], self.start
        for start, end in [*sorted((span.start, span.end or 0) for span in spans), (self.end, self.end)]:
            if start > at:
                rest.append(Span("model", "model (inferred)", at, start))
            at = max(at, end)
        return rest

    def lines(self) -> Iterator[Line]:
        yield Line("player", self.prompt)
        text: list[str] = []
        options: tuple[str, ...] = ()
        for packet in self.packets[1:]:
            if isinstance(message := packet.message, StreamEvent) and message.event == Event.DELTA:
                text.append(message.text)
            elif line := _line(packet, options):
                options = line.options or options
                if text:
                    yield Line("answer", "".join(text))
                    text.clear()
                yield line
        if text:
            yield Line("answer", "".join(text))


def split(stream: Iterable[events.Event]) -> tuple[list[Story], list[Packet | Note]]:
    """The requests, and all that belongs to none."""
    stories: list[Story] = []
    others: list[Packet | Note] = []
    of_player: dict[UUID, list[Story]] = {}
    current: dict[tuple[int, UUID], Story] = {}
    for event in stream:
        if isinstance(event, Exchange):
            earlier = (s for s in reversed(of_player.get(event.player, ())) if s.start <= event.started)
            if story := next(earlier, None):
                story.exchanges.append(event)
        elif isinstance(event, Note) or isinstance(event.message, events.LINK_MESSAGES):
            others.append(event)
        elif story := _story_of(event, current.pop((event.link, event.player), None)):
            if not story.packets:
                stories.append(story)
                of_player.setdefault(event.player, []).append(story)
            story.packets.append(event)
            if not story.ended:
                current[event.link, event.player] = story
        else:
            others.append(event)
    return stories, others


def _story_of(packet: Packet, current: Story | None) -> Story | None:
    match packet.message:
        case StreamEvent(request_id=request, event=event, text=text):
            if not current or current.id not in ("", request):
                current = Story("")
            current.id = request
            if event == Event.START and not current.prompt:
                with suppress(ProtocolError):
                    current.prompt = from_json(text, Start).request
            current.failed |= event == Event.ERROR
            current.ended = event == Event.DONE
        case Command(line=line) if not (current and current.id) and not _ANSWER.match(line):
            return Story(prompt[1]) if (prompt := _PROMPT.match(line)) else None
    return current


def _exchange_span(exchange: Exchange, done: float) -> Span:
    is_model = _MODEL_URL.search(exchange.what)
    label = exchange.what if not is_model else "model" if exchange.started < done else "model: the title"
    if exchange.outcome != "200":
        label += f" ({exchange.outcome})"
    return Span("model" if is_model else "tool", label, exchange.started, exchange.time, exchange.first_byte)


def _packet_spans(packets: list[Packet]) -> Iterator[Span]:
    running: dict[int | str, Span] = {}
    for packet in packets:
        ends: tuple[int | str, ...] = ()
        begins: tuple[int | str, Span] | None = None
        match packet.message:
            case StreamEvent(event=Event.TOOL_STATUS, text=text):
                ends, begins = ("tool", "wait"), ("tool", Span("tool", _status(text), packet.time))
            case StreamEvent(event=Event.TOOL_STATUS_CLEAR):
                ends = ("tool", "wait")
            case OpenQuestion() as question if _withdraws(question):
                ends = ("wait",)
            case OpenQuestion():
                ends, begins = ("wait",), ("wait", Span("wait", "waiting for the player", packet.time))
            case Call(id=number, method=method, arguments=arguments):
                label = "game: " + (" ".join(arguments) or method)
                ends, begins = ("wait",), (number, Span("tool", label, packet.time))
            case Result(id=number):
                ends = (number,)
            case QuestionResponse() | ChatReply():
                ends = ("wait",)
            case Command(line=line) if _ANSWER.match(line):
                ends = ("wait",)
        for key in ends:
            if span := running.pop(key, None):
                span.end = packet.time
        if begins:
            running[begins[0]] = begins[1]
            yield begins[1]


def _line(packet: Packet, options: tuple[str, ...]) -> Line | None:
    with suppress(ProtocolError):
        match packet.message:
            case StreamEvent(event=Event.ERROR, text=text):
                return Line("error", text)
            # A status in JSON comes and goes, and it is the one that clears it that stays on screen.
            case StreamEvent(event=Event.TOOL_STATUS, text=text) if _status(text) == text:
                return Line("tool", text)
            case StreamEvent(event=Event.TOOL_STATUS_CLEAR, text=text) if text:
                return Line("tool", _status(text))
            case OpenQuestion() as message if not _withdraws(message):
                return Line("question", message.payload().question, message.payload().options)
            case QuestionResponse() as message:
                answer = message.payload()
                chosen = dict(enumerate(options)).get(
                    -1 if answer.option_index is None else answer.option_index
                )
                return Line("player", answer.value or chosen or f"({answer.kind})")
            case ChatReply(text=text):
                return Line("player", text)
            case Command(line=line):
                return Line("player", f"/{line}")
            case Chat(component=component):
                return Line("chat", component)
    return None


def _withdraws(question: OpenQuestion) -> bool:
    """The server takes a question off the screen with one that has long expired."""
    with suppress(ProtocolError):
        return question.payload().expires_at_epoch_millis == 1
    return False


def _status(text: str) -> str:
    try:
        return from_json(text, ToolStatus).short
    except ProtocolError:
        return text
