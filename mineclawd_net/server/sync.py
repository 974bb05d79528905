"""The packets that keep a client, and the game, in step with what is stored."""

import logging

from mineclawd_net.errors import UserError
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Seat
from mineclawd_net.wire.channels import SyncAssistiveTouch, SyncBroadcastTarget, SyncDynamicContent
from mineclawd_net.wire.frames import NIL

log = logging.getLogger(__name__)


def sync_preferences(game: Game, seat: Seat) -> None:
    if seat.has_gui:
        players, player = game.dir.players, str(seat.player)
        seat.send(SyncBroadcastTarget(players.broadcast_target(player)))
        seat.send(SyncAssistiveTouch(players.assistive_touch(player)))


async def sync_dynamic_content(game: Game, newcomer: Seat | None = None) -> None:
    """Send the placeholders to `newcomer`, and to everyone if they have changed since the last time.

    A change is not sent when it is made but when it is needed, so that several share one packet.
    """
    settings = game.dir.settings.current()
    try:
        payload = await game.dir.dynamic.payload(settings, game.facts)
    except UserError as error:
        log.warning("%s: %s", game.name, error)
        return
    seats = [newcomer] if newcomer else []
    if payload != game.dynamic_content:
        game.dynamic_content = payload
        seats += [seat for peer in game.peers for seat in peer.seats.values()]
    is_on = game.dir.dynamic.enabled(settings, game.facts)
    for seat in seats:
        # A client keeps another server's slots until it is told. The game starts with none.
        is_the_game = seat.player == NIL and seat.peer.is_game_link and bool(is_on or seat.dynamic_content)
        if (seat.has_mod or is_the_game) and seat.dynamic_content != payload:
            seat.dynamic_content = payload
            seat.send(SyncDynamicContent(payload))
