"""Whoever sent a command, and the way back to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from mineclawd_net import ambient
from mineclawd_net.agent.tools.base import Requester
from mineclawd_net.markup.chat import Span
from mineclawd_net.server import lines
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Peer, Seat
from mineclawd_net.store.audit import AuditEntry
from mineclawd_net.wire.bridge import Audience
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import Message


@dataclass(frozen=True, eq=False)
class Caller:
    game: Game
    origin: Peer
    player: UUID
    requester: Requester

    @property
    def owner(self) -> str:
        return self.requester.owner

    @property
    def is_player(self) -> bool:
        return self.player != NIL

    @property
    def seat(self) -> Seat | None:
        """Where they are now: a player outlives the game link that their command came on."""
        peer = self.game.relay if self.origin.is_game_link else self.origin
        return peer.seats.get(self.player) if peer and not peer.link.closed else None

    @property
    def has_screens(self) -> bool:
        seat = self.seat
        return seat is not None and seat.has_gui and not seat.peer.renders_markdown

    @property
    def has_overlay(self) -> bool:
        seat = self.seat
        return seat is not None and self.has_screens and self.game.shows_overlay(seat)

    def send(self, message: Message) -> None:
        if seat := self.seat:
            seat.send(message)

    def chat(self, spans: Sequence[Span], audience: Audience = Audience.PLAYER) -> None:
        if seat := self.seat:
            seat.chat(spans, audience)

    def say(self, *parts: str | Span) -> None:
        self.chat(lines.spoken(*parts))

    async def audit(self, event: str, action: str, detail: str) -> None:
        """Record something that the person did themselves, outside any request."""
        entry = AuditEntry(ambient.now_ms(), self.owner, self.requester.name, "", event, action, detail)
        await self.game.dir.audit.append(entry)

    def pass_on_notices(self) -> None:
        for notice in self.game.take_notices():
            self.say(Span(notice, "yellow"))
