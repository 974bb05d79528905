"""What the two protocols have in common: the shape of a provider, and of the reader of one reply."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Flag, auto
from typing import Any

import httpx
import msgspec

from mineclawd_net import __version__, ambient
from mineclawd_net.llm.diagnosis import Fault
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.messages import Echo, Message, Reply, ToolCall, ToolSchema, Usage
from mineclawd_net.llm.model import Model, Turn
from mineclawd_net.llm.sse import EventParser
from mineclawd_net.llm.visible import VisibleText

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_GENERATED_CHARS = 1_000_000
"""Text, reasoning and arguments together."""
MAX_EVENT_BYTES = 4 * 1024 * 1024
MAX_CALLS = 128
CHARS_PER_TOKEN = 4
FOREIGN_SIGNATURE = "skip_thought_signature_validator"
"""What Gemini takes in place of a thought signature, on a call that another model made."""

HEADERS = {
    "content-type": "application/json",
    # A compressor would gather tokens before it sent them.
    "accept-encoding": "identity",
    "user-agent": f"mineclawd-net/{__version__}",
}


class ReplyReader(ABC):
    """Turns the bytes of one response into a turn. No I/O. Any method may raise `Fault`."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._events = EventParser()
        self._visible = VisibleText()
        self._body_bytes = 0
        self._bytes_since_event = 0
        self._pieces: list[str] = []
        self._counts: dict[str, Any] = {}
        """The latest value of each usage figure."""
        self._answered = False
        self.generated = 0
        """Characters so far, hidden ones too. Only a rise in this is progress."""
        self.finish_reason = ""
        self.done = False
        """The service has said that no event follows."""

    def feed(self, chunk: bytes) -> None:
        self._body_bytes += len(chunk)
        payloads = self._events.feed(chunk)
        self._bytes_since_event = 0 if payloads else self._bytes_since_event + len(chunk)
        self._read_all(payloads)
        if self.generated > MAX_GENERATED_CHARS:
            raise Fault(Failure.TOO_LONG, f"over {MAX_GENERATED_CHARS:,} characters")
        if self._body_bytes > MAX_BODY_BYTES:
            raise Fault(Failure.TOO_LONG, f"over {MAX_BODY_BYTES >> 20} MiB")
        if self._bytes_since_event > MAX_EVENT_BYTES or len(self._events.stray) > MAX_EVENT_BYTES:
            raise Fault(Failure.TOO_LONG, f"over {MAX_EVENT_BYTES >> 20} MiB in one piece")

    def feed_end(self) -> None:
        """Take what was waiting for the end of the body."""
        for payload in self._events.finish():
            # After the finish reason, a cut costs only the usage.
            if not self.finish_reason or payload.rstrip().endswith((b"}", b"]")):
                self._read_all([payload])
        stray = bytes(self._events.stray).strip()
        if stray.startswith(b"[") and stray.endswith(b"]"):
            try:
                self._read_all([bytes(item) for item in msgspec.json.decode(stray, type=list[msgspec.Raw])])
            except ValueError, RecursionError:
                raise Fault(Failure.BROKEN_STREAM, "it was not valid JSON", transient=True) from None
        else:
            self._read_all([stray])
        if stray and not self._answered:
            said = "a web page" if stray.startswith(b"<") else stray.decode(errors="replace")
            raise Fault(Failure.BAD_ENDPOINT, f"it answered with {said}")

    def take_text(self, *, last: bool = False) -> str:
        """The visible text that has arrived since the previous call."""
        text = self._visible.feed("".join(self._pieces)) if self._pieces else ""
        self._pieces.clear()
        return text + self._visible.finish() if last else text

    def turn(self, request_bytes: int, history: Sequence[Message]) -> Turn:
        if not self._answered or not (self.finish_reason or self.done):
            raise Fault(Failure.BROKEN_STREAM, "it stopped before its end", transient=True)
        cut_short = self._judge_finish()
        calls, echo = self._calls_and_echo()
        text = self._visible.whole
        if cut_short and (calls or not text):
            where = "in a tool call" if calls else "while thinking"
            raise Fault(Failure.TOO_LONG, f"it reached its length limit {where}")
        reported = self._reported_usage()
        usage = Usage(
            reported.input_tokens or request_bytes // CHARS_PER_TOKEN,
            reported.output_tokens or -(-self.generated // CHARS_PER_TOKEN),
        )
        return Turn(Reply(text, _with_unique_ids(calls, history), echo), usage, cut_short)

    def _read_all(self, payloads: list[bytes]) -> None:
        for payload in payloads:
            if payload[:1] != b"{":
                payload = payload.strip()
                self.done |= payload == b"[DONE]"
                if payload[:1] != b"{":
                    continue  # Such as "ping".
            try:
                self._read(payload)
            except ValueError, RecursionError:
                # Skipping it could drop a word from the middle of a command.
                raise Fault(Failure.BROKEN_STREAM, "a part of it was unreadable", transient=True) from None

    def _count(self, key: str) -> int:
        """An odd or missing figure is zero: it is no reason to lose an answer."""
        count = self._counts.get(key)
        return int(count) if isinstance(count, int | float) and 0 < count < 2**31 else 0

    def _check_room_for_call(self, count: int) -> None:
        if count >= MAX_CALLS:
            raise Fault(Failure.TOO_LONG, f"over {MAX_CALLS} tool calls")

    @abstractmethod
    def _read(self, payload: bytes) -> None:
        """Take in one JSON object."""

    @abstractmethod
    def _reported_usage(self) -> Usage: ...

    @abstractmethod
    def _judge_finish(self) -> bool:
        """Whether the finish reason is the length limit. Raises if it is a failure."""

    @abstractmethod
    def _calls_and_echo(self) -> tuple[list[ToolCall], Echo | None]: ...


class Quirk(Flag):
    """A way in which a service wants its requests to differ from the usual."""

    NO_USAGE_OPTION = auto()
    SHORT_IDS = auto()
    NEEDS_REASONING = auto()
    NEEDS_SIGNATURES = auto()


class Provider(ABC):
    """One protocol, bound to one model. Making one raises `Fault` if its settings cannot work."""

    def __init__(self, model: Model) -> None:
        self._origin = model.origin
        self.quirks = Quirk(0)
        self._name = model.name.strip()
        self._key = model.key.strip()
        self._base = _base_url(model.endpoint.strip())
        if not (self._key.isascii() and self._key.isprintable()):
            raise Fault(Failure.REFUSED_KEY, "it holds a character that no key has")

    @abstractmethod
    def request(
        self, system: str, messages: Sequence[Message], tools: tuple[ToolSchema, ...], *, live: bool
    ) -> httpx.Request:
        """`messages` must be well formed. `live` says that someone is watching the text arrive."""

    @abstractmethod
    def reader(self) -> ReplyReader: ...

    def learn(self, fault: Fault) -> None:  # noqa: B027
        """Add to `quirks` what a refusal shows."""


def safe_name(name: str) -> str:
    """A tool name that no service refuses in a history, whatever the model made up."""
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)[:64]


def _base_url(endpoint: str) -> httpx.URL:
    try:
        url = httpx.URL(endpoint)
        if (
            url.scheme in ("http", "https")
            and url.host
            and " " not in endpoint
            and 0 < (url.port or 1) < 65536
        ):
            url.raw_host.decode().encode("idna")  # What the resolver will do, which refuses empty labels.
            return url
    except httpx.InvalidURL, UnicodeError:
        pass
    raise Fault(Failure.BAD_ENDPOINT, "it should look like https://host/v1")


def _with_unique_ids(calls: list[ToolCall], history: Sequence[Message]) -> tuple[ToolCall, ...]:
    """Some servers send no ids, or count from zero in each turn; others refuse a history with repeats."""
    if not calls:
        return ()
    used = {call.id for message in history if type(message) is Reply for call in message.calls}
    for index, call in enumerate(calls):
        if not call.id or call.id in used:
            calls[index] = msgspec.structs.replace(call, id=ambient.random_hex(9))
        used.add(call.id)
    return tuple(calls)
