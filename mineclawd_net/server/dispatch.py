"""Takes the messages of one link to where they belong. One player's take effect in order."""

import logging
from collections import deque
from contextlib import suppress
from functools import partial
from uuid import UUID

import trio

from mineclawd_net.agent.tools.base import OWNER_LEVEL, Requester
from mineclawd_net.link.connection import LinkClosed
from mineclawd_net.llm.pacing import TICK_S
from mineclawd_net.server import lines
from mineclawd_net.server.access import Access
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.run import run_command, suggest
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Peer, Seat
from mineclawd_net.server.question import Asking
from mineclawd_net.server.script_prompts import run_script_prompt
from mineclawd_net.server.sync import sync_dynamic_content, sync_preferences
from mineclawd_net.server.upkeep import keep_helper_current
from mineclawd_net.text import one_line
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.message import Message

MAX_QUEUED_MESSAGES = 256
"""For each player, behind a command that is waiting for the disk or the game."""
MAX_SEATS = 10_000
CONSOLE = "Server"

# A flood must not hide that its player has left, nor must a runaway script crowd out `stop`.
_SHARE_OF_QUEUE: dict[type[Message], float] = {bridge.Join: 2, bridge.Leave: 2, bridge.ScriptPrompt: 0.5}

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, game: Game, peer: Peer) -> None:
        self._game = game
        self._peer = peer
        self._queues: dict[UUID, deque[Message]] = {}

    async def run(self) -> None:
        """Returns when the link has closed."""
        game, peer = self._game, self._peer
        kind = "game link" if peer.is_game_link else "terminal"
        log.info("%s: a %s connected from %s", game.name, kind, peer.address)
        game.attach(peer)
        try:
            if peer.is_game_link:
                await sync_dynamic_content(game, peer.seats[NIL])
                game.spawn(
                    partial(keep_helper_current, game, Access(game, NIL, OWNER_LEVEL, came_by_relay=True))
                )
            while True:
                self._accept(*await peer.link.receive())
        except LinkClosed as reason:
            log.info("%s: the %s from %s ended: %s", game.name, kind, peer.address, reason)
        finally:
            game.detach(peer)

    def _accept(self, player: UUID, message: Message) -> None:
        if isinstance(message, bridge.Result):
            # It must not wait in line behind the command that is waiting for it.
            self._peer.settle(message)
        elif player not in self._queues:
            self._queues[player] = deque([message])
            self._game.spawn(partial(self._drain, player))
        elif len(self._queues[player]) < MAX_QUEUED_MESSAGES * _SHARE_OF_QUEUE.get(type(message), 1):
            self._queues[player].append(message)
        elif (
            isinstance(message, bridge.Command)
            and (seat := self._peer.seats.get(player))
            and not self._peer.link.is_congested
        ):
            seat.chat(lines.refusal("Too many commands are waiting, so that one was dropped."))
            self._send_receipt(player, accepted=False)

    async def _drain(self, player: UUID) -> None:
        queue = self._queues[player]
        while queue:
            await self._game.guard(partial(self._handle, player, queue.popleft()))
        del self._queues[player]

    async def _handle(self, player: UUID, message: Message) -> None:
        game = self._game
        match message:
            case bridge.Join(name) if player != NIL:
                self._join(player, one_line(name))
            case bridge.Leave() if player != NIL:
                self._peer.seats.pop(player, None)
                game.seat_changed(player)
            case channels.ClientReady(gui_enabled):
                await self._set_gui(self._seat(player), gui_enabled is not False, is_arrival=True)
            case channels.ClientGuiPref(gui_enabled):
                await self._set_gui(self._seat(player), gui_enabled is not False, is_arrival=False)
            case bridge.Command(level, source, line):
                accepted = await run_command(self._caller(player, level, source), line)
                self._send_receipt(player, accepted=accepted)
            case bridge.Suggest(suggest_id, level, line):
                start, options = await suggest(self._caller(player, level, ""), line)
                self._peer.link.send(bridge.Suggestions(suggest_id, start, options), player)
            case channels.QuestionResponse():
                with suppress(ProtocolError):
                    response = message.payload()
                    for asking in self._questions_to(player):
                        asking.respond(response)
            case bridge.ChatReply(text):
                for asking in self._questions_to(player):
                    asking.reply_in_chat(text)
            case bridge.ScriptPrompt():
                await run_script_prompt(game, self._peer, player, message)

    def _join(self, player: UUID, name: str) -> Seat:
        seats = self._peer.seats
        seat = Seat(self._peer, player, name)
        if not self._peer.link.closed and (player in seats or len(seats) < MAX_SEATS):
            seats[player] = seat
            for line in self._game.missed.pop(player, ()):
                seat.chat(line)
            self._game.seat_changed(player)
        return seat

    def _seat(self, player: UUID) -> Seat:
        """A player whom the relay never announced is served too, under their UUID."""
        return self._peer.seats.get(player) or self._join(player, str(player))

    async def _set_gui(self, seat: Seat, enabled: bool, *, is_arrival: bool) -> None:
        changed = (seat.has_mod, seat.gui_enabled) != (True, enabled)
        seat.has_mod, seat.gui_enabled = True, enabled
        # Any player can flood these, and the replies must not pile up until the link is dropped.
        if changed or not self._peer.link.is_congested:
            sync_preferences(self._game, seat)
        if is_arrival:
            await sync_dynamic_content(self._game, seat)
        if changed:
            self._game.seat_changed(seat.player)
            if self._game.requests_seen_by(seat.player):
                # Each change can send the whole text again, so a flood of them would stall every game.
                await trio.sleep(TICK_S)

    def _caller(self, player: UUID, level: int, source: str) -> Caller:
        console = one_line(source) or CONSOLE
        owner, name = (console, console) if player == NIL else (str(player), self._seat(player).name)
        return Caller(
            self._game,
            self._peer,
            player,
            Requester(owner, name, min(level, OWNER_LEVEL), is_console=player == NIL),
        )

    def _questions_to(self, player: UUID) -> list[Asking]:
        seat = self._peer.seats.get(player)
        requests = self._game.requests_seen_by(player)
        return [each.view.asking for each in requests if each.view.asking and each.caller.seat is seat]

    def _send_receipt(self, player: UUID, *, accepted: bool) -> None:
        if self._peer.facts.receipts:
            self._peer.link.send(bridge.Receipt(accepted), player)
