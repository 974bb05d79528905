"""Giving a long text to the model a page at a time."""

from mineclawd_net.agent.tools.base import MAX_RESULT_CHARS
from mineclawd_net.errors import UserError

PAGE_CHARS = MAX_RESULT_CHARS - 1_000
"""Leaves room for a heading and for the line that names the next page."""


def page(text: str, offset: int) -> str:
    """The page that starts `offset` characters in. If more follows, it ends with a line where it can."""
    if offset and not 0 < offset < len(text):
        raise UserError(f"The offset must be from 0 to {len(text) - 1}.")
    end = offset + PAGE_CHARS
    if end >= len(text):
        return text[offset:]
    end = text.rfind("\n", offset + PAGE_CHARS // 2, end) + 1 or end
    return f"{text[offset:end]}\n[{len(text) - end} more characters: call again with offset={end}]"
