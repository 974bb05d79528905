"""Long lists in chat, which shows only so many lines."""

from collections.abc import Sequence

from mineclawd_net.errors import UserError
from mineclawd_net.markup.chat import Span
from mineclawd_net.server import lines

ENTRIES_A_PAGE = 40


def page_of[Entry](
    entries: Sequence[Entry], page: str, command: str, size: int = ENTRIES_A_PAGE
) -> tuple[Sequence[Entry], list[Span]]:
    """The entries of the page that was typed, and a line that leads to the next page if there is one."""
    pages = max(-(-len(entries) // size), 1)
    if page not in ("", *map(str, range(1, pages + 1))):
        raise UserError(f"Give a page from 1 to {pages}, or see /mineclawd help {command.split()[0]}.")
    number = int(page or 1)
    following = f"{command} {number + 1}"
    more = [lines.button(f"\nPage {number} of {pages}. Older: /mineclawd {following}", following)]
    return entries[(number - 1) * size : number * size], more if number < pages else []
