"""Keeps what the game reads from the gameDir up to date: our KubeJS helper, and the registry mode."""

import logging
from functools import partial

import trio

from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.kubejs.install import install_helper, reload_helper
from mineclawd_net.errors import UserError
from mineclawd_net.server.game import Game
from mineclawd_net.server.sync import sync_dynamic_content
from mineclawd_net.wire.bridge import Method

SETTINGS_CHECKED_EVERY_S = 2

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


async def apply_registry_mode(game: Game) -> None:
    game.dir.republish()
    await sync_dynamic_content(game)


async def watch_settings(game: Game) -> None:
    """Notice a hand edit without waiting for a command: the operator may restart the game next."""
    settings = game.dir.settings
    mode, problem = settings.current().dynamic_registry_mode, settings.problem
    while True:
        await trio.sleep(SETTINGS_CHECKED_EVERY_S)
        if mode != (mode := settings.current().dynamic_registry_mode):
            await game.guard(partial(apply_registry_mode, game))
        if problem != (problem := settings.problem):
            log.warning("%s: %s", game.name, problem or "the settings are good again")
