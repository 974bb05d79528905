"""Keeps our KubeJS helper script in the game, in place of the mod's."""

import logging

from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.kubejs.install import install_helper, reload_helper
from mineclawd_net.errors import UserError
from mineclawd_net.server.game import Game
from mineclawd_net.wire.bridge import Method

log = logging.getLogger(__name__)


async def keep_helper_current(game: Game, access: GameAccess) -> bool:
    """True if the file had to be written. A failure is logged: most requests have no need of the helper."""
    try:
        if not await install_helper(game.dir, access.facts):
            return False
        log.info("%s: installed the KubeJS helper script", game.name)
        if access.offers(Method.RUN_COMMAND):
            await reload_helper(access)
    except UserError as error:
        log.warning("%s: the KubeJS helper script is not loaded: %s", game.name, error)
        return False
    return True
