"""The two ways to reach a game: its relay, and RCON while no relay is linked."""

from uuid import UUID

from mineclawd_net.agent.game import CALL_TIME_LIMIT_S, Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Peer
from mineclawd_net.server.sync import sync_dynamic_content
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.channels import SCREEN_UNITS
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.frames import NIL


class Access:
    """The agent's `GameAccess`. Calls are made as `player`, and never above `level`."""

    def __init__(self, game: Game, player: UUID, level: int, *, came_by_relay: bool) -> None:
        self._game = game
        self._player = player
        self._level = level
        # RCON runs everything as the console, so it cannot stand in for a player.
        self._may_use_rcon = player == NIL and not came_by_relay

    @property
    def facts(self) -> Facts:
        relay = self._relay()
        return relay.facts if relay else self._game.rcon.facts

    @property
    def max_command_bytes(self) -> int:
        return SCREEN_UNITS if self._relay() else self._game.rcon.max_command_bytes

    def offers(self, method: Method) -> bool:
        relay = self._relay()
        return method in relay.methods if relay else self._has_rcon() and self._game.rcon.offers(method)

    async def call(
        self, method: Method, *arguments: str, level: int, time_limit_s: float = CALL_TIME_LIMIT_S
    ) -> Outcome:
        game, level = self._game, min(level, self._level)
        if not self._relay():
            if not self._has_rcon():
                raise UserError("Not run: no game is linked. `mineclawd-net doctor` says what is missing.")
            return await game.rcon.call(method, *arguments, level=level, time_limit_s=time_limit_s)
        if method is Method.RUN_COMMAND:
            # The command may use a placeholder that was just registered.
            await sync_dynamic_content(game)
        relay = await game.wait_for_relay()
        return await relay.call(self._player, level, method, arguments, time_limit_s)

    def _has_rcon(self) -> bool:
        return self._may_use_rcon and not self._game.rcon.unavailable()

    def _relay(self) -> Peer | None:
        """The game link to use, which may have dropped and be waited for."""
        game = self._game
        if game.linked_relay or not self._may_use_rcon:
            return game.relay
        return game.relay if game.expects_relay and not self._has_rcon() else None


def access_for(caller: Caller) -> Access:
    player = NIL if caller.requester.is_console else caller.player
    return Access(caller.game, player, caller.requester.level, came_by_relay=caller.origin.is_game_link)
