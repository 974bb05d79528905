"""The game as the agent sees it, whether a relay or RCON leads there."""

from typing import Protocol

from msgspec import Struct

from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.facts import Facts

CALL_TIME_LIMIT_S = 30


class Outcome(Struct, frozen=True):
    """What the game said to a call that it ran."""

    failed: bool = False
    value: int | None = None
    """A command's result, where 0 is no failure. RCON does not tell it."""
    lines: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def properties(self) -> dict[str, str]:
        """The `key=value` lines of the methods that describe something."""
        return {key: value for key, equals, value in (line.partition("=") for line in self.lines) if equals}


class GameAccess(Protocol):
    """One requester's way into the game."""

    @property
    def facts(self) -> Facts: ...

    @property
    def max_command_bytes(self) -> int:
        """The longest command that gets through, in UTF-8."""

    def offers(self, method: Method) -> bool: ...

    async def call(
        self, method: Method, *arguments: str, level: int, time_limit_s: float = CALL_TIME_LIMIT_S
    ) -> Outcome:
        """Run a method once. Raises `UserError` if it was not run, or if nobody can know whether it was."""
