"""`assets give` and `assets teleport`. A model wrote the record, so no value in it is trusted."""

import re

from mineclawd_net.agent import policy
from mineclawd_net.agent.game import GameAccess, Outcome
from mineclawd_net.agent.tools.base import OPERATOR_LEVEL
from mineclawd_net.errors import UserError
from mineclawd_net.store.assets import Asset, Category
from mineclawd_net.store.settings import Settings
from mineclawd_net.text import one_line, printable
from mineclawd_net.wire.bridge import Method

# What a command takes as one player. Bedrock players come with a dot in front.
_PLAYER = re.compile(r"[A-Za-z0-9_.+-]{1,16}")
_ID = re.compile(r"(?:[a-z0-9_.-]+:)?[a-z0-9_./-]+")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FLUID = re.compile(r"^mineclawd:(?:flowing_)?dynamic_fluid_(?:block_)?(\d{3})$")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


async def give(asset: Asset, player_name: str, game: GameAccess, settings: Settings) -> str:
    """Give the player one of the recorded item. Returns a sentence for chat."""
    if asset.category is Category.ITEMS_BLOCKS_FLUIDS:
        item, data = asset.content_id, ""
    elif asset.category is Category.SPECIAL_ITEMS:
        item, data = asset.special_item_id, asset.special_item_nbt
    else:
        raise UserError(f"{_name(asset)} is not an item, so it cannot be given.")
    if not _ID.fullmatch(item):
        raise UserError(f"The record of {_name(asset)} has no valid item id.")
    # A model may lay the data out over several lines, but a command has only one.
    data = re.sub(r"[\n\t]", " ", data)
    if data and not _is_one_group(data):
        raise UserError(f"The item data of {_name(asset)} must be one {{…}} or […] with nothing after it.")
    item = _FLUID.sub(r"mineclawd:dynamic_fluid_bucket_\1", item)
    command = f"give {_player(player_name)} {item}"
    outcome = await _run(f"{command}{data} 1", game, settings)
    if not outcome.failed:
        return f"Gave you {_name(asset)}."
    if data and not (await _run(f"{command} 1", game, settings)).failed:
        return f"Gave you a plain {item}, since the game rejected the item data of {_name(asset)}."
    raise UserError(f"Could not give {_name(asset)}. {one_line(outcome.text)}".strip())


async def teleport(asset: Asset, player_name: str, game: GameAccess, settings: Settings) -> str:
    """Take the player to where the recorded entity is now, in any dimension."""
    if asset.category is not Category.ENTITIES or not _UUID.fullmatch(asset.entity_uuid):
        raise UserError(f"{_name(asset)} is not an entity with a UUID, so there is nowhere to go.")
    outcome = await _run(f"tp {_player(player_name)} {asset.entity_uuid}", game, settings)
    if outcome.failed:
        reason = f"It may be dead, or in a chunk that is not loaded. {one_line(outcome.text)}"
        raise UserError(f"Could not teleport you to {_name(asset)}. {reason}".strip())
    return f"Teleported you to {_name(asset)}."


async def _run(line: str, game: GameAccess, settings: Settings) -> Outcome:
    if not game.offers(Method.RUN_COMMAND):
        raise UserError("No game is linked.")
    if not policy.runs_at_once(line, settings):
        raise UserError(
            "That command needs approval, because of the settings or because the item could run commands. "
            "Ask the agent to do it."
        )
    return await game.call(Method.RUN_COMMAND, line, level=OPERATOR_LEVEL)


def _is_one_group(data: str) -> bool:
    """Whether the bracket that opens `data` closes at its end, so that it adds no argument."""
    bare = _QUOTED.sub("", data)
    if printable(data) != data or data[0] not in "{[" or data[-1] not in "}]" or re.search("[\"']", bare):
        return False
    depth = 0
    for character in bare[:-1]:
        depth += (character in "{[") - (character in "}]")
        if depth == 0:
            return False
    return depth == 1


def _player(name: str) -> str:
    if not _PLAYER.fullmatch(name):
        raise UserError(f"{one_line(name)} is not a name that a command can take.")
    return name


def _name(asset: Asset) -> str:
    return one_line(asset.name)
