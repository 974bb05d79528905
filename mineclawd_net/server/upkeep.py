"""Keeps our KubeJS helper script in the game, in place of the mod's."""

import logging

from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.kubejs.install import install_helper, reload_helper
from mineclawd_net.errors import UserError
from mineclawd_net.server.game import Game
from mineclawd_net.wire.bridge import Method

log = logging.getLogger(__name__)


async def keep_helper_current(game: Game, access: GameAccess) -> None:
    """A failure is only logged, since most requests have no need of the helper."""
    try:
        replaces_one = game.dir.scripts.helper.exists()
        if await install_helper(game.dir, access.facts):
            log.info("%s: installed the KubeJS helper script", game.name)
            # A reload makes the game stutter, so a first helper waits until a script needs it.
            game.runs_old_helper |= replaces_one
        if game.runs_old_helper and access.offers(Method.RUN_COMMAND):
            game.runs_old_helper = False
            try:
                await reload_helper(access)
            except BaseException:
                game.runs_old_helper = True
                raise
    except (UserError, OSError) as error:
        log.warning("%s: the KubeJS helper script is not loaded: %s", game.name, error)
