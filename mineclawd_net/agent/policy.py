"""Who may do what. Every command that a person types, and every action of the model, is judged here.

The agent never outranks the person who asked. Commands go by an allow-list, since Paper, permission
mods and RCON ignore a lowered level. They are judged as text, with no knowledge of their grammar, so
the rules lean towards asking.
"""

import re
from collections.abc import Iterable

from msgspec import Struct

from mineclawd_net.agent.tools.base import (
    OPERATOR_LEVEL,
    OWNER_LEVEL,
    GameCommand,
    Requester,
    ScriptAction,
    Tool,
)
from mineclawd_net.errors import UserError
from mineclawd_net.store.settings import Settings

GAMEPLAY_COMMANDS = frozenset(
    """advancement attribute bossbar clear clone damage data defaultgamemode difficulty effect enchant execute
    experience fill fillbiome forceload gamemode gamerule give help item kill list locate loot me msg particle
    place playsound random recipe ride rotate say scoreboard seed setblock setworldspawn spawnpoint spectate
    spreadplayers stopsound summon tag team teammsg teleport tell tellraw time title tm tp trigger w waypoint
    weather worldborder xp""".split()  # noqa: SIM905
)
OWN_COMMANDS = ("mineclawd", "mclawd")
SCRIPT_COMMAND = "_exec_kubejs_internal"
SCRIPTS = "<scripts>"
"""What a standing yes for scripts is kept under. No command word can be spelled so."""

# Ways for a harmless command to plant another, which somebody's click or a redstone pulse would then run.
_PLANTS = {
    "holds a click that runs a command": re.compile("run_command", re.IGNORECASE),
    "sets up a command block": re.compile(r"""(?i:command_?block)|\bCommand["']?\s*(?::|set\b)"""),
    "spells text with escapes": re.compile(r"\\(?:u00[0-7]|x[0-7]|U000000[0-7]|N\{)"),
    "builds data from other data": re.compile(
        r"^(?>.*?\bmodify\s).*\s(?:from|string)\s+(?:block|entity|storage)\b"
    ),
}
_NAMES_OWN_COMMAND = re.compile(r"(?<!\w)(?:mineclawd|mclawd)(?![\w:/.-])", re.IGNORECASE)
# Only the arguments before any quote or bracket count: later ones could be part of a string.
_CROWD = re.compile(r"""@[ae](?:\[([^\[\]{}"'\\]*))?|(?<!\S)\*""")
_NARROWS = re.compile(r"type=(?!!|(?:minecraft)?:?player$).+|name=(?!!).*|limit=[1-9]")
# These pick one by default, but as many as their `limit` says.
_PICKS_ONE = re.compile(r"@[prn]\[")
_HIGH_LIMIT = re.compile(r"""limit["'\s]*=\s*\d\d""")
_TESTS_FUNCTION = re.compile(r"\s(?:if|unless)\s+function\s")
_ALIASES = {"tp": "teleport", "xp": "experience", "tell": "msg", "w": "msg", "tm": "teammsg"}


class Refused(UserError):
    """The rules, or the person asked, said no."""


class Ruling(Struct, frozen=True):
    """Leave to go on at `level`, once the requester has said yes to each of `needs_yes`."""

    level: int = OPERATOR_LEVEL
    needs_yes: frozenset[str] = frozenset()
    question: str = ""
    action: str = ""


def require_level(requester: Requester, level: int, to: str) -> None:
    if requester.level < level:
        raise Refused(
            f"Permission level {level} is needed to {to}, and {requester.name} has {requester.level}."
        )


def withheld(tool: type[Tool], requester: Requester) -> str | None:
    """Why this requester's agent may not have the tool at all."""
    if requester.is_script and (tool.uses_scripts or tool.changes_scripts):
        return "A script's own prompt may not use script tools."
    if tool.changes_scripts and requester.level < OWNER_LEVEL:
        return (
            f"Scripts can do anything, so they need permission level {OWNER_LEVEL}, which the player lacks."
        )
    return None


def judge(action: GameCommand | ScriptAction | None, requester: Requester, settings: Settings) -> Ruling:
    """Raises `Refused` for what no yes can allow."""
    match action:
        case None:
            return Ruling()
        case ScriptAction():
            require_level(requester, OWNER_LEVEL, action.what)
            ruling = Ruling(OWNER_LEVEL, frozenset([SCRIPTS]), f"May MineClawd {action.what}?", action.code)
        case GameCommand():
            ruling = _judge_command(action.line, requester.level, settings)
    if ruling.needs_yes and requester.is_script:
        raise Refused("That needs a person's yes, which a script's prompt cannot get.")
    return ruling


def runs_at_once(line: str, settings: Settings) -> bool:
    try:
        return not _judge_command(line, OPERATOR_LEVEL, settings).needs_yes
    except Refused:
        return False


def _judge_command(line: str, own_level: int, settings: Settings) -> Ruling:
    tokens = line.split()
    pairs = zip(["run", *tokens], tokens, strict=False)
    starts = [token for before, token in pairs if before.lower() == "run"]
    words = list(map(_word, starts))
    if "execute" in words and _TESTS_FUNCTION.search(line):
        words.append("function")  # The test runs it.
    _refuse_forbidden(line, words, settings)
    allowed = GAMEPLAY_COMMANDS.union(map(_word, settings.allow_commands))
    reasons = {word: "is not a plain gameplay command" for word in words if word not in allowed}
    # After `run` a slash is part of the name, as in WorldEdit's //fill.
    reasons |= {token.lower(): "is not a vanilla command" for token in starts if token.startswith("/")}
    reasons |= dict.fromkeys(_listed(words, settings.ask_commands), "is one that the settings ask about")
    if _aims_at_a_crowd(line):
        reasons |= dict.fromkeys(_listed(words, ["kill", "clear"]), "is aimed at everyone or everything")
    for reason, pattern in _PLANTS.items():
        if pattern.search(line):
            reasons[next((word for word in words if word != "execute"), "execute")] = reason
    is_gameplay = GAMEPLAY_COMMANDS.issuperset(words)
    if (reasons or not is_gameplay) and _NAMES_OWN_COMMAND.search(line):
        raise Refused("The agent may never run MineClawd's own commands, nor have anything else run them.")
    if not reasons:
        return Ruling(OPERATOR_LEVEL if is_gameplay else own_level)
    why = "; ".join(f"{word} {reason}" for word, reason in reasons.items())
    # The overlay cuts a long question, and must not cut the reason.
    return Ruling(own_level, frozenset(reasons), f"Allow this command ({why})? /{line}", f"/{line}")


def _refuse_forbidden(line: str, words: list[str], settings: Settings) -> None:
    if _listed(words, OWN_COMMANDS) or SCRIPT_COMMAND in line.lower():
        raise Refused("The agent may never run MineClawd's own commands.")
    if refused := _listed(words, settings.refuse_commands):
        raise Refused(f"This server's settings do not let the agent run /{refused[0]}.")
    if words[:1] == ["reload"]:
        raise Refused("Use the tool reload-game, which also reports script errors.")


def _word(token: str) -> str:
    # Any other namespace belongs to a mod or a plugin, whose `give` could do anything.
    return token.lower().lstrip("/").removeprefix("minecraft:")


def _listed(words: list[str], names: Iterable[str]) -> list[str]:
    """The words that `names` lists, under whatever namespace or alias."""
    listed = {_ALIASES.get(word, word) for word in map(_word, names)}
    listed |= {alias for alias, word in _ALIASES.items() if word in listed}
    return [word for word in words if word in listed or word.rpartition(":")[2] in listed]


def _aims_at_a_crowd(line: str) -> bool:
    if _PICKS_ONE.search(line) and _HIGH_LIMIT.search(line):
        return True
    return any(
        not any(_NARROWS.fullmatch("".join(argument.split())) for argument in arguments.split(","))
        for arguments in _CROWD.findall(line)
    )
