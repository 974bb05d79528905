"""The tools that tell what the game has installed."""

import re
from contextlib import suppress
from typing import Annotated

from msgspec import Meta

from mineclawd_net.agent.tools.base import Context, Label, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.paging import paginate, turn_to
from mineclawd_net.store.jars import Mod, read_mods
from mineclawd_net.text import one_line, printable
from mineclawd_net.wire.bridge import Method

MIN_ALIAS_CHARS = 3
MIN_INNER_ALIAS_CHARS = 5
"""A shorter alias counts only at the start of a command's name, or it would match by chance."""


class ListMods(Tool, frozen=True):
    tool_name = "list_mods"
    description = "List installed mods and plugins."

    page: int = 1

    def label(self) -> Label:
        return Label("Listing mods", "Listed mods")

    async def run(self, context: Context) -> str:
        mods = sorted(await _installed_mods(context), key=lambda mod: mod.id.lower())
        kind = "Loaded mods" if context.game.offers(Method.LIST_MODS) else "Jars in mods/ and plugins/"
        return _listing(kind, [_describe(mod) for mod in mods], self.page)


class ListCommands(Tool, frozen=True):
    tool_name = "list_commands"
    description = "List the game's root commands."

    mod_id: Annotated[str, Meta(description="Only this mod's")] = ""
    page: int = 1

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        return None if context.game.offers(Method.LIST_COMMANDS) else "The game cannot list its commands now."

    def label(self) -> Label:
        return Label("Listing commands", "Listed commands", self.mod_id)

    async def run(self, context: Context) -> str:
        names = sorted({name for name in await _ask(context, Method.LIST_COMMANDS) if name}, key=str.lower)
        if not self.mod_id.strip():
            return _listing("Commands", [f"/{name}" for name in names], self.page)
        mod = await find_mod(context, self.mod_id.strip())
        words = [word for word in _fold(mod.name).split() if len(word) >= MIN_ALIAS_CHARS]
        aliases = {_fold(mod.id), *words} - {""}
        matches = [f"/{name}" for name in names if any(_is_named_for(name, alias) for alias in aliases)]
        if not matches:
            return "No command is named after that mod. Leave out mod_id to see them all."
        return _listing("Commands named after that mod", matches, self.page)


async def find_mod(context: Context, wanted: str) -> Mod:
    """The installed mod with this id or name. Of any other mod, only the id is known."""
    with suppress(UserError):
        mods = await _installed_mods(context)
        by_name = {_fold(mod.name): mod for mod in mods if mod.name} | {_fold(mod.id): mod for mod in mods}
        return by_name.get(_fold(wanted), Mod(wanted))
    return Mod(wanted)


async def _installed_mods(context: Context) -> list[Mod]:
    if not context.game.offers(Method.LIST_MODS):
        return await read_mods(context.gamedir.root)
    rows = ([*line.split("\t"), "", ""] for line in await _ask(context, Method.LIST_MODS) if line.strip())
    return [Mod(mod_id, name, version, tuple(filter(None, links))) for mod_id, name, version, *links in rows]


async def _ask(context: Context, method: Method) -> tuple[str, ...]:
    outcome = await context.game.call(method, level=context.level)
    if outcome.failed:
        raise UserError(f"The game could not make the list. {outcome.text}".strip())
    return outcome.lines


def _describe(mod: Mod) -> str:
    name = f"({mod.name})" if mod.name not in ("", mod.id) else ""
    return one_line(" ".join(("-", mod.id, name, mod.version, *mod.links)))


def _listing(title: str, lines: list[str], number: int) -> str:
    place, page = turn_to(paginate(printable("\n".join(lines))), number)
    return f"{place}{title} ({len(lines)}):\n{page or 'none'}".rstrip()


def _fold(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.lower()).strip()


def _is_named_for(command: str, alias: str) -> bool:
    folded = _fold(command)
    return (
        f"{folded} ".startswith(f"{alias} ")
        or f":{alias}" in command.lower()
        or (len(alias) >= MIN_INNER_ALIAS_CHARS and alias in folded)
    )


TOOLS = (ListCommands, ListMods)
