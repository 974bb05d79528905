"""Putting our helper script where KubeJS loads it."""

from functools import cache
from importlib.resources import files

from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.kubejs.reload import request_reload
from mineclawd_net.agent.tools.base import OPERATOR_LEVEL
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.wire.facts import Facts


@cache
def helper_source() -> bytes:
    return files(__package__).joinpath("helper.js").read_bytes()


async def install_helper(gamedir: GameDir, facts: Facts) -> bool:
    """Make the helper file ours, and say whether that changed it.

    Without KubeJS no helper is added, but one that is there is still replaced: the mod's lets every
    level-2 player run any code.
    """
    return await gamedir.scripts.keep_helper(helper_source(), create=gamedir.scripts.has_kubejs(facts))


async def reload_helper(game: GameAccess) -> None:
    """Load a changed helper. Only a full reload takes the commands of the old one away."""
    await request_reload(game, OPERATOR_LEVEL)
