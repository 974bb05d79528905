"""Filters for `decode`."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from uuid import UUID

from mineclawd_net.capture import events
from mineclawd_net.capture.events import Note, Packet
from mineclawd_net.capture.follower import remember
from mineclawd_net.errors import UsageError
from mineclawd_net.wire.bridge import Command
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import MESSAGES


class Selection:
    """An event must match one value of each filter that is given. Notes about missing packets always pass."""

    def __init__(
        self, channels: Sequence[str], players: Sequence[str], requests: Sequence[str], flagged: bool
    ) -> None:
        self._channels = [each if ":" in each else f"*:{each}" for each in channels]
        for given, pattern in zip(channels, self._channels, strict=True):
            if ":" not in given and not any(fnmatchcase(channel, pattern) for channel in MESSAGES):
                raise UsageError(f"There is no channel {given}. These exist: {', '.join(MESSAGES)}.")
        self._players = tuple(player.lower() for player in players)
        self._requests = tuple(requests)
        self._flagged = flagged

    def __call__(self, stream: Iterable[events.Event]) -> Iterable[events.Event]:
        if not (self._channels or self._players or self._requests or self._flagged):
            return stream
        return filter(self._matches, _with_prompts(stream) if self._requests else stream)

    def _matches(self, event: events.Event) -> bool:
        if isinstance(event, Note):
            return event.kind.hides_packets
        channel, flags = (event.frame.channel, event.flags) if isinstance(event, Packet) else ("", ())
        return (
            (not self._flagged or bool(flags))
            and (not self._requests or event.request.startswith(self._requests))
            and (not self._players or self._is_chosen(event.name, event.player))
            and (not self._channels or any(fnmatchcase(channel, pattern) for pattern in self._channels))
        )

    def _is_chosen(self, name: str, player: UUID) -> bool:
        return name.lower() in self._players or str(player).startswith(
            tuple(each for each in self._players if len(each) >= 8)
        )


def _with_prompts(stream: Iterable[events.Event]) -> Iterator[events.Event]:
    """A request has no id until its START, so the command before that is held back to get one."""
    prompts: dict[tuple[int, UUID], Packet] = {}
    for event in stream:
        match event:
            case Packet(message=Command(), request=""):
                remember(prompts, (event.link, event.player), event)
                continue
            case Packet(message=StreamEvent(event=Event.START)):
                if prompt := prompts.pop((event.link, event.player), None):
                    prompt.request = event.request
                    yield prompt
        yield event
