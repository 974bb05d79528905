"""Plays a recorded server to a real relay, so that an overlay can be worked on without a model.

Only what a player sees is played. Calls never are: a stranger's capture must not command a real game.
"""

import logging
from collections.abc import Iterable
from pathlib import Path
from uuid import UUID

import trio

from mineclawd_net.capture.events import Event, Packet, Side
from mineclawd_net.errors import UsageError
from mineclawd_net.link.connection import Link
from mineclawd_net.link.listener import Acceptor, open_listeners
from mineclawd_net.markup.chat import Span, render
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Audience, Chat, Hello
from mineclawd_net.wire.channels import ClientReady, StreamEvent, SyncDynamicContent
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.frames import NIL, Frame

HOST = "127.0.0.1"
CONGESTION_PAUSE_S = 0.01

type Shows = dict[UUID, list[Packet]]
"""What each recorded player was sent."""

log = logging.getLogger(__name__)


def shows_of(events: Iterable[Event]) -> Shows:
    shows: Shows = {}
    for event in events:
        if not isinstance(event, Packet) or event.side is not Side.SERVER:
            continue
        # This one is for the game's own placeholders, and no player's.
        if event.player == NIL and isinstance(event.message, SyncDynamicContent):
            continue
        if isinstance(event.message, Chat) or event.frame.channel.startswith("mineclawd:"):
            shows.setdefault(event.player, []).append(event)
    if not shows:
        raise UsageError("There is nothing to play: the server sent no packet to such a player.")
    return shows


async def play(shows: Shows, root: Path, speed: float) -> None:
    """Wait for a relay, and play to each player whose client gets ready. Returns when all have seen it."""
    with GameDir(root) as gamedir:
        listeners = await open_listeners(HOST, 0)
        playback = _Playback(shows, speed)
        async with background() as tasks:
            tasks.start_soon(
                Acceptor(dict([gamedir.identity]), playback.serve).accept_forever, listeners[0], tasks
            )
            bridge = gamedir.publish(HOST, listeners[0].socket.getsockname()[1])
            log.info("Waiting on port %d for the relay of %s and a player with the mod", bridge.port, root)
            await playback.finished.wait()


class _Playback:
    def __init__(self, shows: Shows, speed: float) -> None:
        self.finished = trio.Event()
        self._shows = shows
        self._speed = speed
        self._watching: set[tuple[Link, UUID]] = set()
        self._for_strangers = max(
            shows.values(), key=lambda show: sum(isinstance(each.message, StreamEvent) for each in show)
        )

    async def serve(self, link: Link, hello: Hello, address: str) -> None:
        async with background() as tasks:
            while True:
                player, message = await link.receive()
                if isinstance(message, ClientReady) and (link, player) not in self._watching:
                    self._watching.add((link, player))
                    tasks.start_soon(self._show, link, player, Facts.read(hello.facts))

    async def _show(self, link: Link, player: UUID, facts: Facts) -> None:
        show = self._shows.get(player, self._for_strangers)
        log.info("Playing %d packets to %s", len(show), player)
        start = trio.current_time()
        try:
            for packet in show:
                await trio.sleep_until(start + (packet.time - show[0].time) / self._speed)
                while link.is_congested and not link.closed:  # noqa: ASYNC110 (a link has no event for it)
                    await trio.sleep(CONGESTION_PAUSE_S)
                if isinstance(packet.message, Chat):
                    # The recorded component could hold a click that runs a command.
                    for component, plain in render([Span(packet.message.plain)], facts.minecraft):
                        link.send(Chat(Audience.PLAYER, component, plain), player)
                else:
                    link.send_frame(Frame(player, packet.frame.channel, packet.frame.body).build())
        finally:
            self._watching.remove((link, player))
        if not self._watching:
            self.finished.set()
