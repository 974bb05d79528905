"""The one way in which rich is set up."""

from rich.console import Console
from rich.theme import Theme

# The terminal's own palette, which suits its background.
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none", "markdown.item.bullet": "dim"})


def make_console() -> Console:
    """A console that never reads text as markup."""
    return Console(markup=False, emoji=False, highlight=False, theme=_THEME)
