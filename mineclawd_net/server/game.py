"""One game: its files, its links and its running requests. Games share nothing but the model client."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from uuid import UUID
from weakref import WeakValueDictionary

import trio

from mineclawd_net.errors import UserError
from mineclawd_net.llm.client import ModelClient
from mineclawd_net.markup.chat import Span
from mineclawd_net.rcon import Rcon
from mineclawd_net.server.peer import Peer, Seat
from mineclawd_net.server.ticker import Ticker
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.frames import NIL
lazy from mineclawd_net.server.request import Request

RELAY_RETURNS_WITHIN_S = 30

log = logging.getLogger(__name__)


class Game:
    def __init__(self, gamedir: GameDir, models: ModelClient, tasks: trio.Nursery) -> None:
        self.dir = gamedir
        self.name = gamedir.identity[0]
        self.models = models
        self.rcon = Rcon(gamedir)
        self.ticker = Ticker(tasks)
        self.started_at = trio.current_time()
        self.is_closing = False
        self.peers: list[Peer] = []
        self.relay: Peer | None = None
        """The latest game link, which may have closed."""
        self.requests: dict[str, Request] = {}
        """By owner. A one-shot, which keeps nobody busy, is under its own id."""
        self.standing_yes: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """By owner and session id. It is forgotten at a restart."""
        self.titling: dict[tuple[str, str], trio.Event] = {}
        """The sessions whose titles are being made, each with the event of its end."""
        self.missed: dict[UUID, list[list[Span]]] = {}
        """The end of a request that finished while its player was away."""
        self.dynamic_content = ""
        self.last_script_refusal = ""
        self.runs_old_helper = False
        """The KubeJS helper's file was replaced, and the game has not reloaded since."""
        self._tasks = tasks
        self._relay_lost_at = -float("inf")
        self._relay_linked = trio.Event()
        self._owner_locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    @property
    def linked_relay(self) -> Peer | None:
        return self.relay if self.relay and not self.relay.link.closed else None

    @property
    def facts(self) -> Facts:
        return self.relay.facts if self.relay else self.rcon.facts

    @property
    def expects_relay(self) -> bool:
        return trio.current_time() < self._relay_lost_at + RELAY_RETURNS_WITHIN_S

    def attach(self, peer: Peer) -> None:
        if peer.is_game_link:
            if old := self.linked_relay:
                old.link.close(Code.REPLACED, "another game link has connected")
            self.relay = peer
            self._relay_linked.set()
            self._relay_linked = trio.Event()
        self.peers.append(peer)
        self._refresh_views()

    def detach(self, peer: Peer) -> None:
        self.peers.remove(peer)
        peer.forget()
        if peer is self.relay:
            self._relay_lost_at = trio.current_time()
        self._refresh_views()

    async def wait_for_relay(self) -> Peer:
        with trio.move_on_after(RELAY_RETURNS_WITHIN_S):
            while not (relay := self.linked_relay):
                await self._relay_linked.wait()
            return relay
        raise UserError(
            f"Not run: the game's link dropped, and was not back within {RELAY_RETURNS_WITHIN_S} s."
        )

    def shows_overlay(self, seat: Seat) -> bool:
        return seat.has_gui and (seat.player == NIL or self.dir.players.assistive_touch(str(seat.player)))

    def requests_seen_by(self, player: UUID) -> list[Request]:
        return [request for request in self.requests.values() if request.caller.player == player]

    def seat_changed(self, player: UUID) -> None:
        """The player came or went, or their overlay did."""
        for request in self.requests_seen_by(player):
            request.view.refresh()

    def owner_lock(self, owner: str) -> trio.Lock:
        """One owner's commands can come from several links, and must not interleave."""
        return self._owner_locks.setdefault(owner, trio.Lock())

    def take_notices(self) -> list[str]:
        """What the store has to report about damaged files. Each is logged once."""
        notices = self.dir.notices.copy()
        del self.dir.notices[: len(notices)]
        for notice in notices:
            log.warning("%s: %s", self.name, notice)
        return notices

    def spawn(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run `work` in the background, where its failure touches nothing else."""
        self._tasks.start_soon(self.guard, work)

    async def guard(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except UserError as error:
            log.warning("%s: %s", self.name, error)
        except Exception:
            log.exception("%s: an error in the server", self.name)

    def _refresh_views(self) -> None:
        for request in self.requests.values():
            request.view.refresh()
