"""How a subcommand is declared. Parsing, help and tab completion all follow from this."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec import Struct

from mineclawd_net.errors import UserError
from mineclawd_net.server.caller import Caller


class Subcommand(Struct, frozen=True):
    words: str
    run: Callable[[Caller, str], Awaitable[None]]
    """Takes the rest of the line, trimmed. It refuses by raising `UserError`."""
    help: str
    argument: str = ""
    """As help shows it: `<required>` or `[optional]`. Blank if there is none."""
    complete: Callable[[Caller, str], Awaitable[Iterable[str]]] | None = None
    """Gives whole arguments for the one typed so far. Those that do not start with it are dropped."""
    aliases: tuple[str, ...] = ()
    needs_player: bool = False

    @property
    def usage(self) -> str:
        return f"/mineclawd {self.words} {self.argument}".rstrip()


def fixed(*options: str) -> Callable[[Caller, str], Awaitable[Iterable[str]]]:
    async def complete(caller: Caller, typed: str) -> Iterable[str]:
        return options

    return complete


def require_idle(caller: Caller) -> None:
    if caller.owner in caller.game.requests:
        raise UserError("A request is already running. Wait for it, or end it with /mineclawd stop.")
