"""A small world to practise on: flat grass, one player, and the commonest commands in the game's own words.

It has no list of the game's items, so it takes any well-formed id. Its time moves only by command.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import UUID

from mineclawd_net.client import MethodHandler
from mineclawd_net.wire.bridge import Call, Method, Result, Status

PLAYER = "Steve"
FACTS = {"minecraft": "1.21.1", "placeholders": "false"}
GROUND_Y = 63
DAY_TICKS = 24_000
MAX_FILL_BLOCKS = 32_768
MAX_CHANGED_BLOCKS = 500_000
MAX_GIVEN_ITEMS = 6_400
AIR = "air"

type Position = tuple[int, int, int]

_BUILD_HEIGHTS = range(-64, 320)
_TIMES = {"day": 1_000, "noon": 6_000, "night": 13_000, "midnight": 18_000}
_WEATHERS = {"clear": "clear", "rain": "rain", "thunder": "rain & thunder"}
_GAME_MODES = ("survival", "creative", "adventure", "spectator")
_DIFFICULTIES = ("peaceful", "easy", "normal", "hard")
_FILL_MODES = ("replace", "destroy", "keep", "hollow", "outline")
_ID = re.compile(r"(?:minecraft:)?([a-z0-9_]+)(?:[\[{].*)?")
_COORDINATE = re.compile(r"(~?)(-?(?:[0-9]{1,8}(?:\.[0-9]*)?|\.[0-9]+))?")
# Brackets may hold spaces. What they hold is not looked at.
_WORD = re.compile(r"[^\s\[{]*[\[{].*[\]}]\S*|\S+")
_UNKNOWN = "Unknown or incomplete command, see below for error"
_CONTEXT_CHARS = 10


class CommandError(Exception):
    """Its arguments are the lines that the game would show."""


class _Words:
    """A command's text, read from left to right."""

    def __init__(self, line: str, origin: Position, level: int) -> None:
        self.origin = origin
        self.level = level
        self._line = line
        self._start = self._end = 0

    @property
    def has_more(self) -> bool:
        return bool(self._line[self._end :].strip())

    def error(self, message: str = "Incorrect argument for command") -> CommandError:
        """It points at the word that was read last."""
        shown_from = max(self._start - _CONTEXT_CHARS, 0)
        return CommandError(message, f"{'...' if shown_from else ''}{self._line[shown_from:]}<--[HERE]")

    def word(self) -> str:
        found = _WORD.search(self._line, self._end)
        self._start, self._end = found.span() if found else (self._end, self._end)
        if found is None:
            raise self.error(_UNKNOWN)
        return found[0]

    def rest(self) -> str:
        self.word()
        self._end = len(self._line)
        return self._line[self._start :]

    def end(self) -> None:
        if self.has_more:
            self.word()
            raise self.error()

    def choice(self, *choices: str) -> str:
        if (word := self.word()) not in choices:
            raise self.error()
        return word

    def number(self, most: int) -> int:
        word = self.word()
        if not re.fullmatch("[0-9]{1,10}", word) or not 0 < int(word) <= most:
            raise self.error(f"Expected an integer from 1 to {most}")
        return int(word)

    def ticks(self, names: dict[str, int]) -> int:
        word = self.word()
        if found := re.fullmatch("([0-9]{1,5})([dst]?)", word):
            return int(found[1]) * {"d": DAY_TICKS, "s": 20}.get(found[2], 1)
        if word not in names:
            raise self.error("Expected float")
        return names[word]

    def id(self, kind: str) -> str:
        word = self.word()
        if found := _ID.fullmatch(word):
            return found[1]
        raise self.error(f"Unknown {kind} '{word}'")

    def position(self) -> Position:
        x, y, z = map(self._coordinate, self.origin)
        return x, y, z

    def player(self) -> None:
        word = self.word()
        if word.lower() != PLAYER.lower() and word[:2] not in ("@a", "@p", "@r", "@s"):
            raise CommandError("No player was found")

    def _coordinate(self, origin: int) -> int:
        found = _COORDINATE.fullmatch(self.word())
        if found is None:
            raise self.error("Expected a coordinate")
        return (origin if found[1] else 0) + math.floor(float(found[2] or 0))


type _Reply = tuple[int, str]
"""A command's result and its output."""


@dataclass
class World:
    time: int = _TIMES["midnight"]
    weather: str = "rain"
    difficulty: str = "easy"
    game_mode: str = "survival"
    position: Position = (0, GROUND_Y + 1, 0)
    is_operator: bool = False
    inventory: Counter[str] = field(default_factory=Counter)
    blocks: dict[Position, str] = field(default_factory=dict)
    """Those that commands have set."""
    mobs: list[tuple[str, Position]] = field(default_factory=list)

    @property
    def methods(self) -> dict[str, MethodHandler]:
        """For `connect`, which they make the game link."""
        return {Method.RUN_COMMAND: self._serve_command, Method.LIST_COMMANDS: self._serve_list}

    def block_at(self, position: Position) -> str:
        y = position[1]
        return self.blocks.get(position) or (
            AIR if y > GROUND_Y else "grass_block" if y == GROUND_Y else "dirt"
        )

    def run(self, line: str, level: int = 4) -> _Reply:
        """Raises `CommandError`, and then nothing has changed."""
        words = _Words(line, self.position, level)
        name = words.word().removeprefix("minecraft:")
        # As in the game, a command above one's level looks like one that does not exist.
        if name not in _COMMANDS or level < (3 if name in ("op", "deop") else 2):
            raise words.error(_UNKNOWN)
        return _COMMANDS[name](self, words)

    async def _serve_command(self, player: UUID, call: Call) -> Result:
        try:
            value, output = self.run(call.arguments[0], call.level)
        except CommandError as error:
            return Result(call.id, Status.FAILED, 0, tuple(line[-1_000:] for line in error.args))
        return Result(call.id, Status.DONE, value, (output[:1_000],))

    async def _serve_list(self, player: UUID, call: Call) -> Result:
        return Result(call.id, Status.DONE, len(_COMMANDS), tuple(_COMMANDS))


def display_name(identifier: str) -> str:
    return identifier.replace("_", " ").title()


def _time(world: World, words: _Words) -> _Reply:
    action = words.choice("set", "add", "query")
    if action == "query":
        unit = words.choice("daytime", "gametime", "day")
        value = {"daytime": world.time % DAY_TICKS, "day": world.time // DAY_TICKS}.get(unit, world.time)
        return value % 2**31, f"The time is {value}"
    time = words.ticks(_TIMES) if action == "set" else world.time + words.ticks({})
    words.end()
    world.time = time
    return time % DAY_TICKS, f"Set the time to {time if action == 'set' else time % DAY_TICKS}"


def _weather(world: World, words: _Words) -> _Reply:
    weather = words.choice(*_WEATHERS)
    if words.has_more:
        words.ticks({})
    words.end()
    world.weather = weather
    return 1, f"Set the weather to {_WEATHERS[weather]}"


def _difficulty(world: World, words: _Words) -> _Reply:
    if not words.has_more:
        return _DIFFICULTIES.index(world.difficulty), f"The difficulty is {world.difficulty.title()}"
    world.difficulty = words.choice(*_DIFFICULTIES)
    return 0, f"The difficulty has been set to {world.difficulty.title()}"


def _game_mode(world: World, words: _Words) -> _Reply:
    mode = words.choice(*_GAME_MODES)
    if words.has_more:
        words.player()
    world.game_mode = mode
    return 1, f"Set {PLAYER}'s game mode to {mode.title()} Mode"


def _give(world: World, words: _Words) -> _Reply:
    words.player()
    item = words.id("item")
    count = words.number(MAX_GIVEN_ITEMS) if words.has_more else 1
    words.end()
    world.inventory[item] += count
    return 1, f"Gave {count} [{display_name(item)}] to {PLAYER}"


def _clear(world: World, words: _Words) -> _Reply:
    if words.has_more:
        words.player()
    items = [words.id("item")] if words.has_more else list(world.inventory)
    words.end()
    count = sum(world.inventory.pop(item, 0) for item in items)
    if not count:
        raise CommandError(f"No items were found on player {PLAYER}")
    return count, f"Removed {count} item(s) from player {PLAYER}"


def _place(world: World, blocks: dict[Position, str], failure: str) -> int:
    if any(y not in _BUILD_HEIGHTS for _, y, _ in blocks):
        raise CommandError("That position is out of this world!")
    changes = {position: block for position, block in blocks.items() if world.block_at(position) != block}
    if len(world.blocks) + len(changes) > MAX_CHANGED_BLOCKS:
        raise CommandError("The practice world has no room for more blocks")
    if not changes:
        raise CommandError(failure)
    world.blocks |= changes
    return len(changes)


def _set_block(world: World, words: _Words) -> _Reply:
    position, block = words.position(), words.id("block type")
    keeps = words.has_more and words.choice("replace", "destroy", "keep") == "keep"
    _place(
        world,
        {} if keeps and world.block_at(position) != AIR else {position: block},
        "Could not set the block",
    )
    return 1, "Changed the block at {}, {}, {}".format(*position)


def _fill(world: World, words: _Words) -> _Reply:
    axes = [range(min(ends), max(ends) + 1) for ends in zip(words.position(), words.position(), strict=True)]
    block = words.id("block type")
    mode = words.choice(*_FILL_MODES) if words.has_more else "replace"
    only = AIR if mode == "keep" else words.id("block type") if mode == "replace" and words.has_more else ""
    words.end()
    if (size := math.prod(map(len, axes))) > MAX_FILL_BLOCKS:
        raise CommandError(
            f"Too many blocks in the specified area (maximum {MAX_FILL_BLOCKS}, specified {size})"
        )
    blocks: dict[Position, str] = {}
    for position in itertools.product(axes[0], axes[1], axes[2]):
        is_shell = any(each in (axis[0], axis[-1]) for each, axis in zip(position, axes, strict=True))
        if only in ("", world.block_at(position)) and (is_shell or mode != "outline"):
            blocks[position] = block if is_shell or mode != "hollow" else AIR
    count = _place(world, blocks, "No blocks were filled")
    return count, f"Successfully filled {count} block(s)"


def _teleport(world: World, words: _Words) -> _Reply:
    words.player()
    world.position = words.position()
    return 1, "Teleported {} to {}, {}, {}".format(PLAYER, *world.position)


def _summon(world: World, words: _Words) -> _Reply:
    kind = words.id("entity")
    world.mobs.append((kind, words.position() if words.has_more else words.origin))
    return 1, f"Summoned new {display_name(kind)}"


def _kill(world: World, words: _Words) -> _Reply:
    selector = re.fullmatch(r"@e\[type=(!?)(?:minecraft:)?(\w+)\]", words.word())
    if selector is None:
        raise words.error("The practice world can only kill @e[type=…]")
    kept = [mob for mob in world.mobs if (mob[0] == selector[2]) == bool(selector[1])]
    count, world.mobs = len(world.mobs) - len(kept), kept
    if not count:
        raise CommandError("No entity was found")
    return count, f"Killed {count} entities"


def _operator(wanted: bool) -> Callable[[World, _Words], _Reply]:
    def change(world: World, words: _Words) -> _Reply:
        words.player()
        if world.is_operator == wanted:
            raise CommandError(
                f"Nothing changed. The player {'already is' if wanted else 'is not'} an operator"
            )
        world.is_operator = wanted
        return 1, f"Made {PLAYER} {'' if wanted else 'no longer '}a server operator"

    return change


def _execute(world: World, words: _Words) -> _Reply:
    # Every command already runs where the one player stands.
    while words.choice("as", "at", "run") != "run":
        words.player()
    command = words.rest()
    if command.removeprefix("minecraft:").startswith("execute"):
        raise words.error()
    return world.run(command, words.level)


_COMMANDS: dict[str, Callable[[World, _Words], _Reply]] = {
    "clear": _clear,
    "deop": _operator(False),
    "difficulty": _difficulty,
    "execute": _execute,
    "fill": _fill,
    "gamemode": _game_mode,
    "give": _give,
    "kill": _kill,
    "list": lambda world, words: (1, f"There are 1 of a max of 20 players online: {PLAYER}"),
    "op": _operator(True),
    "say": lambda world, words: (1, f"[Server] {words.rest()}"),
    "setblock": _set_block,
    "summon": _summon,
    "teleport": _teleport,
    "time": _time,
    "tp": _teleport,
    "weather": _weather,
}
