"""Finds the subcommand that a line means, and runs or completes it."""

import logging
import re
from contextlib import suppress
from itertools import islice

from mineclawd_net import ambient
from mineclawd_net.agent import policy
from mineclawd_net.agent.tools.base import OPERATOR_LEVEL
from mineclawd_net.errors import UserError
from mineclawd_net.markup.chat import Span, literal
from mineclawd_net.server import lines
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands import assets, config, oversight, requests, sessions
from mineclawd_net.server.commands.base import Subcommand
from mineclawd_net.text import units
from mineclawd_net.wire.bridge import SUGGESTION_UNITS

MAX_SUGGESTIONS = 200

log = logging.getLogger(__name__)


async def _help(caller: Caller, topic: str) -> None:
    matching = [each for each in SUBCOMMANDS if each.words.startswith(topic.lower())] or SUBCOMMANDS
    entries = [
        span
        for each in matching
        if caller.is_player or not each.needs_player
        for span in (lines.offer(f"\n{each.usage}", f"{each.words} "), Span(f"  {each.help}", "gray"))
    ]
    caller.say("Type /mclawd and your wish. The other commands:", *entries)


SUBCOMMANDS = (
    *requests.SUBCOMMANDS,
    *sessions.SUBCOMMANDS,
    *assets.SUBCOMMANDS,
    *config.SUBCOMMANDS,
    *oversight.SUBCOMMANDS,
    Subcommand("help", _help, "List the commands", "[command]"),
)
_BY_WORDS = {tuple(words.split()): each for each in SUBCOMMANDS for words in (each.words, *each.aliases)}
_MOST_WORDS = max(map(len, _BY_WORDS))
_WORD = re.compile(r"\S+")


async def run_command(caller: Caller, line: str) -> bool:
    """False if it was refused, which the caller has then been told."""
    try:
        policy.require_level(caller.requester, OPERATOR_LEVEL, "use MineClawd")
        subcommand, argument = _parse(line)
        if subcommand.needs_player and not caller.is_player:
            raise UserError(f"Only a player can use /mineclawd {subcommand.words}.")
        async with caller.game.owner_lock(caller.owner):
            await ambient.in_order("command")
            await subcommand.run(caller, argument)
    except UserError as error:
        caller.chat(lines.refusal(str(error)))
        return False
    except Exception:
        log.exception("%s: an error in the server", caller.game.name)
        caller.chat(lines.refusal("The server hit a bug. Its log has the details."))
        return False
    finally:
        if caller.requester.level >= OPERATOR_LEVEL:
            caller.pass_on_notices()
    return True


async def suggest(caller: Caller, line: str) -> tuple[int, tuple[str, ...]]:
    """Where in the line the suggestions start, in UTF-16 units, and the suggestions."""
    start = line.rfind(" ") + 1
    root, *before = line[:start].lower().split() or [""]
    if caller.requester.level < OPERATOR_LEVEL or _root(root) != "mineclawd":
        return units(line[:start]), ()
    depth = len(before)
    options = [
        words[depth]
        for words, each in _BY_WORDS.items()
        if len(words) > depth
        and list(words[:depth]) == before
        and (caller.is_player or not each.needs_player)
    ]
    subcommand, rest = _find(line[:start])
    if subcommand and subcommand.complete:
        # An argument can hold spaces. What is suggested is its part from the last word on.
        earlier = rest.lstrip()
        with suppress(UserError):
            wholes = await subcommand.complete(caller, earlier + line[start:])
            options += [
                whole[len(earlier) :] for whole in wholes if whole.lower().startswith(earlier.lower())
            ]
    typed = line[start:].lower()
    fitting = (
        each for each in dict.fromkeys(options) if each.lower().startswith(typed) and _can_be_typed(each)
    )
    return units(line[:start]), tuple(islice(fitting, MAX_SUGGESTIONS))


def _parse(line: str) -> tuple[Subcommand, str]:
    root, rest = [*line.split(maxsplit=1), "", ""][:2]
    if _root(root) == "mclawd":
        subcommand: Subcommand | None = _BY_WORDS["prompt",]
    elif _root(root) == "mineclawd":
        subcommand, rest = _find(line) if rest else (_BY_WORDS["help",], "")
    else:
        subcommand = None
    if subcommand is None:
        raise UserError("There is no such command. /mineclawd help lists them, and /mclawd takes a wish.")
    argument = rest.strip()
    if subcommand.argument.startswith("<") and not argument:
        raise UserError(f"Something is missing: {subcommand.usage}")
    if argument and not subcommand.argument:
        raise UserError(
            f"That is not a command. /mineclawd help {subcommand.words.split()[0]} shows the right form."
        )
    return subcommand, argument


def _find(line: str) -> tuple[Subcommand | None, str]:
    """The subcommand whose words match most of those after the root, and the rest of the line."""
    words = list(islice(_WORD.finditer(line), 1, 1 + _MOST_WORDS))
    while words:
        if subcommand := _BY_WORDS.get(tuple(word[0].lower() for word in words)):
            return subcommand, line[words[-1].end() :]
        words.pop()
    return None, ""


def _root(word: str) -> str:
    # Paper also registers each command under its plugin's namespace.
    return word.lower().lstrip("/").rpartition(":")[2]


def _can_be_typed(option: str) -> bool:
    return 0 < units(option) <= SUGGESTION_UNITS and literal(option) == option and "\n" not in option
