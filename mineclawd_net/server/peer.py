"""An authenticated link: the players who are on it, and the calls that wait for its results."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

import msgspec
import trio

from mineclawd_net.agent.game import Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.link.connection import Link
from mineclawd_net.markup.chat import Span, render
from mineclawd_net.redaction import Redactor
from mineclawd_net.wire.bridge import Audience, Call, Chat, Hello, Method, Result, Status
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import Message

RESULT_GRACE_S = 5
"""A call's time limit is for starting it. This much more is allowed for running it."""

_NOT_RUN: dict[int, str] = {
    Status.DENIED: "Not run: the game denied it, since the player lacks the permission.",
    Status.UNSUPPORTED: "Not run: this game does not support that.",
    Status.EXPIRED: "Not run: the game was too busy to start it in time.",
}


@dataclass(eq=False)
class Seat:
    """A player's stay on one link, from join to leave. The console has one for the link's whole life."""

    peer: Peer
    player: UUID
    name: str
    has_mod: bool = False
    gui_enabled: bool = True
    dynamic_content: str = ""
    """What they were last sent, since each packet makes a client reload its resources."""

    @property
    def has_gui(self) -> bool:
        return self.has_mod and self.gui_enabled

    def send(self, message: Message) -> None:
        """The last guard against a secret in a packet, wherever its text came from."""
        fields = msgspec.structs.astuple(message)
        redacted = (self.peer.redact(value) if isinstance(value, str) else value for value in fields)
        self.peer.link.send(type(message)(*redacted), self.player)

    def chat(self, spans: Sequence[Span], audience: Audience = Audience.PLAYER) -> None:
        for component, plain in render(spans, self.peer.facts.minecraft):
            self.send(Chat(audience, component, plain))


@dataclass(eq=False)
class _PendingCall:
    settled: trio.Event = field(default_factory=trio.Event)
    result: Result | None = None


class Peer:
    def __init__(self, link: Link, hello: Hello, address: str, redact: Redactor) -> None:
        self.link = link
        self.address = address
        self.redact = redact
        self.facts = Facts.read(hello.facts)
        self.methods = frozenset(hello.methods)
        self.seats = {NIL: Seat(self, NIL, "")}
        self._call_ids = itertools.count(1)
        self._pending: dict[int, _PendingCall] = {}

    @property
    def is_game_link(self) -> bool:
        return Method.RUN_COMMAND in self.methods

    @property
    def renders_markdown(self) -> bool:
        """Such a link is a terminal. It takes the stream and questions, but has no screens."""
        return self.facts.markup == "markdown"

    async def call(
        self, player: UUID, level: int, method: Method, arguments: tuple[str, ...], time_limit_s: float
    ) -> Outcome:
        """Send a call once, and wait for its result."""
        if method not in self.methods:
            raise UserError(_NOT_RUN[Status.UNSUPPORTED])
        await trio.lowlevel.checkpoint_if_cancelled()
        call_id = next(self._call_ids)
        pending = self._pending[call_id] = _PendingCall()
        try:
            self.link.send(Call(call_id, int(time_limit_s * 1000), level, method, arguments), player)
            with trio.move_on_after(time_limit_s + RESULT_GRACE_S):
                await pending.settled.wait()
        finally:
            del self._pending[call_id]
        result = pending.result
        if result is None:
            cause = "The link to the game dropped" if self.link.closed else "The game did not answer in time"
            raise UserError(
                f"{cause}, so the outcome is unknown: it may have run. Check before repeating it."
            )
        if result.status in _NOT_RUN:
            raise UserError(" ".join([_NOT_RUN[result.status], *result.lines]))
        return Outcome(result.status != Status.DONE, result.value, result.lines)

    def settle(self, result: Result) -> None:
        pending = self._pending.get(result.id)
        if pending and pending.result is None:
            pending.result = result
            pending.settled.set()

    def forget(self) -> None:
        """The link has closed."""
        self.seats.clear()
        for pending in self._pending.values():
            pending.settled.set()
