"""Follows links and streams through a capture: whose packet each one is, and which rules it breaks."""

from uuid import UUID

from mineclawd_net.capture import events
from mineclawd_net.capture.events import Exchange, Happening, Note, Packet
from mineclawd_net.capture.rules import LinkRules
from mineclawd_net.wire.bridge import Command, Join
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import NIL

MAX_REMEMBERED = 20_000
"""Of players, links or requests. The oldest is forgotten, so that memory does not grow with the file."""


def remember[K, V](known: dict[K, V], key: K, value: V) -> V:
    known[key] = value
    if len(known) > MAX_REMEMBERED:
        for old in list(known)[: MAX_REMEMBERED // 10]:
            del known[old]
    return value


class Follower:
    def __init__(self) -> None:
        self._rules: dict[int, LinkRules] = {}
        self._names: dict[UUID, str] = {}
        self._running: dict[tuple[int, UUID], str] = {}
        self._latest: dict[UUID, tuple[str, float, float]] = {}
        """Each player's last request, with its start and end."""

    def follow(self, event: events.Event) -> events.Event:
        match event:
            case Packet():
                self._follow_packet(event)
            case Exchange():
                event.name = self._names.get(event.player, "")
                request, start, end = self._latest.get(event.player, ("", 0, 0))
                event.request = request if start <= event.started <= end else ""
            case Note(kind=Happening.OPENED | Happening.LOGIN):
                remember(self._rules, event.link, LinkRules(event.kind))
            case Note(kind=Happening.CLOSED):
                self._rules.pop(event.link, None)
            case Note(link=0, kind=Happening.GAP):
                self._rules.clear()
            case Note():
                # What a gap has swallowed must not be held against either end.
                self._rules.pop(event.link, None)
        return event

    def _follow_packet(self, packet: Packet) -> None:
        player, message = packet.player, packet.message
        if isinstance(message, StreamEvent):
            packet.request = message.request_id
            if message.event == Event.START:
                remember(self._running, (packet.link, player), packet.request)
                remember(self._latest, player, (packet.request, packet.time, float("inf")))
            elif message.event == Event.DONE:
                self._running.pop((packet.link, player), None)
                if (latest := self._latest.get(player)) and latest[0] == packet.request:
                    self._latest[player] = (*latest[:2], packet.time)
        else:
            if isinstance(message, Join):
                remember(self._names, player, message.name)
            elif isinstance(message, Command) and player == NIL:
                self._names[NIL] = message.source
            if not isinstance(message, events.LINK_MESSAGES):
                packet.request = self._running.get((packet.link, player), "")
        if not isinstance(message, events.LINK_MESSAGES):
            packet.name = packet.name or self._names.get(player, "")
        rules = self._rules.get(packet.link) or remember(self._rules, packet.link, LinkRules(None))
        packet.flags = tuple(rules.check(packet))
