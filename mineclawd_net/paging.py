"""Long text in pages that each fit a tool result."""

from collections.abc import Sequence

from mineclawd_net.errors import UserError
from mineclawd_net.text import cut

PAGE_UNITS = 14_000
"""This leaves room in a result for the lines that stand above a page."""


def paginate(text: str) -> list[str]:
    """At least one page. A page ends after a paragraph, a line or a word, if its last third has one."""
    pages: list[str] = []
    start = 0
    while True:
        page = cut(text[start : start + PAGE_UNITS], PAGE_UNITS)
        if start + len(page) == len(text):
            return [*pages, page]
        for gap in ("\n\n", "\n", " "):
            if (end := page.rfind(gap, len(page) * 2 // 3)) >= 0:
                page = page[: end + len(gap)]
                break
        pages.append(page)
        start += len(page)


def turn_to[Page](pages: Sequence[Page], number: int) -> tuple[str, Page]:
    """A line that tells the model where it is (blank for a lone page), and the page. They count from 1."""
    number = max(number, 1)
    if number > len(pages):
        raise UserError(f"There is no page {number}: the last is page {len(pages)}.")
    onward = f" For more, call again with page={number + 1}." if number < len(pages) else ""
    return f"Page {number} of {len(pages)}.{onward}\n" if len(pages) > 1 else "", pages[number - 1]


def page_of(text: str, number: int) -> str:
    return "".join(turn_to(paginate(text), number))
