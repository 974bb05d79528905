"""The commands for the records of what the agent has made."""

from collections.abc import Iterable

from mineclawd_net.agent import asset_actions
from mineclawd_net.errors import UserError
from mineclawd_net.markup.chat import Span
from mineclawd_net.server import lines, screens
from mineclawd_net.server.access import access_for
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.base import Subcommand
from mineclawd_net.server.commands.paging import page_of
from mineclawd_net.store.asset import Asset
from mineclawd_net.text import one_line

_NO_SUCH = "You have no such asset record. /mineclawd assets lists yours."


async def _list(caller: Caller, page: str) -> None:
    gamedir, owner = caller.game.dir, caller.owner
    assets = await gamedir.assets.list(owner)
    if caller.has_overlay and not page:
        active = await gamedir.sessions.active(owner)
        caller.send(
            screens.open_assets(assets, active, gamedir.souls.active(owner).name, gamedir.souls.names())
        )
    elif not assets and not page:
        caller.say("You have no asset records yet. MineClawd records the things that it makes.")
    else:
        shown, footer = page_of(assets, page, "assets list")
        entries = [
            span
            for each in shown
            for span in (
                Span(f"\n- {each.id}", "aqua"),
                Span(f" [{each.category.label}] {one_line(each.name)}"),
                Span(f"  {one_line(each.summary)}", "gray"),
            )
        ]
        actions = [
            lines.offer(f" [{each}]", f"assets {each} ") for each in ("teleport", "give", "remove-record")
        ]
        caller.say(
            f"Assets ({len(assets)}):", *entries, *footer, "\nWith an id, /mineclawd assets can", *actions
        )


async def _find(caller: Caller, reference: str) -> Asset:
    asset = await caller.game.dir.assets.find(caller.owner, reference)
    if asset is None:
        raise UserError(_NO_SUCH)
    return asset


async def _teleport(caller: Caller, reference: str) -> None:
    asset, settings = await _find(caller, reference), caller.game.dir.settings.current()
    caller.say(await asset_actions.teleport(asset, caller.requester.name, access_for(caller), settings))


async def _give(caller: Caller, reference: str) -> None:
    asset, settings = await _find(caller, reference), caller.game.dir.settings.current()
    caller.say(await asset_actions.give(asset, caller.requester.name, access_for(caller), settings))


async def _remove(caller: Caller, reference: str) -> None:
    asset = await caller.game.dir.assets.remove(caller.owner, reference)
    if asset is None:
        raise UserError(_NO_SUCH)
    if caller.has_overlay:
        await _list(caller, "")
    else:
        caller.say(f"Removed the record {asset.id}. The world is unchanged.")


async def _references(caller: Caller, typed: str) -> Iterable[str]:
    assets = await caller.game.dir.assets.list(caller.owner)
    return [*(each.id for each in assets), *(each.name for each in assets)]


SUBCOMMANDS = (
    Subcommand("assets list", _list, "List what MineClawd has made for you", "[page]", aliases=("assets",)),
    Subcommand(
        "assets teleport", _teleport, "Go to a recorded entity", "<asset>", _references, needs_player=True
    ),
    Subcommand("assets give", _give, "Get a recorded item", "<asset>", _references, needs_player=True),
    Subcommand("assets remove-record", _remove, "Delete a record, but not the thing", "<asset>", _references),
)
