"""How a tool is declared: one class, whose typed fields are its arguments and give its schema."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from msgspec import Struct

from mineclawd_net.agent.game import GameAccess
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import Settings

OPERATOR_LEVEL = 2
OWNER_LEVEL = 4
MAX_RESULT_CHARS = 16_000
"""The loop keeps the head and tail of a longer result, so a tool with more to say gives it in pages."""


class Requester(Struct, frozen=True):
    owner: str
    """Whose sessions, assets and budget: a player's UUID, or the name of a console."""
    name: str
    level: int
    is_script: bool = False
    """A KubeJS script asked, so nobody is there to answer or approve."""
    is_console: bool = False
    """Its commands run with no player and no place."""


class Chosen(Struct, frozen=True):
    index: int


class Typed(Struct, frozen=True):
    text: str


class Skipped(Struct, frozen=True):
    reason: str


Answer = Chosen | Typed | Skipped


class Context(Struct, frozen=True):
    """What a tool may use."""

    requester: Requester
    request_id: str
    session_id: str
    """Blank for a one-shot."""
    gamedir: GameDir
    settings: Settings
    game: GameAccess
    ask: Callable[[str, Sequence[str]], Awaitable[Answer]]
    level: int = OPERATOR_LEVEL
    """The level that the policy grants this one call."""


class Label(Struct, frozen=True):
    """A call in words, for the player and the audit log. The views make it safe and cut it."""

    running: str
    finished: str
    detail: str = ""
    """The whole command, path, address or question, but never a script's code."""


class GameCommand(Struct, frozen=True):
    line: str


class ScriptAction(Struct, frozen=True):
    what: str
    """Completes "May MineClawd …?", as in `write the script ores.js`."""
    code: str = ""


class Tool(Struct, frozen=True, kw_only=True):
    """One call. Describe an argument with `Annotated[..., Meta(description=...)]`.

    Arguments are read leniently: numbers and booleans may come as text, `null` counts as absent, and
    camelCase names work.
    """

    tool_name: ClassVar[str]
    description: ClassVar[str]
    tool_aliases: ClassVar[tuple[str, ...]] = ()
    argument_aliases: ClassVar[dict[str, str]] = {}
    """Further names that models use for an argument, each with the field that it means."""
    reads_web: ClassVar[bool] = False
    uses_scripts: ClassVar[bool] = False
    """Such a tool is never given to a script's own prompt."""
    changes_scripts: ClassVar[bool] = False
    """It runs, writes or deletes scripts: its `action` is a `ScriptAction`, and it needs level 4."""

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        """Why the tool cannot work now, and so is not offered. This is asked each round: keep it cheap."""
        return None

    def label(self) -> Label:
        raise NotImplementedError

    def action(self, context: Context) -> GameCommand | ScriptAction | None:
        """What the policy judges. Raise `UserError` to spare the player a question about a hopeless call."""
        return None

    async def run(self, context: Context) -> str:
        """The result for the model. Raise `UserError` for a failure; the loop goes on."""
        raise NotImplementedError
