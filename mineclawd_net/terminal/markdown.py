"""Markdown as it streams in. Each finished block is drawn once, and only the open one again and again."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table

from mineclawd_net.text import printable

MAX_OPEN_CHARS = 3_000
"""A longer block is drawn in parts, which keeps the cost of an answer linear."""
MAX_REOPENER_CHARS = 500

# With HTML on, `<player>` would vanish. So would a link's definition, which can lie in another block.
_PARSER, _BLOCK_PARSER = (
    MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["reference", rule])
    for rule in ("image", "inline")
)
_LINES_THAT_REOPEN = {"fence": 1, "table_open": 2}


class Block(NamedTuple):
    source: str
    continues: bool = False
    """It is a further part of the block before it."""


class Blocks:
    def __init__(self) -> None:
        self.open = Block("")

    def feed(self, text: str) -> Iterator[Block]:
        """The blocks that `text` finishes."""
        for start in range(0, len(text), MAX_OPEN_CHARS):
            seen = max(self.open.source.rfind("\n") - 1, 0)
            source = self.open.source + text[start : start + MAX_OPEN_CHARS]
            self.open = self.open._replace(source=source)
            # Parsing waits for a whole line after a blank one, which is where most blocks begin.
            if "\n\n" in source[seen : source.rfind("\n")] and (block := self._take_finished()):
                yield block
            while len(self.open.source) > MAX_OPEN_CHARS:
                yield self._take_part()

    def finish(self) -> Block:
        return self._take(len(self.open.source), Block(""))

    def _take_finished(self) -> Block | None:
        # Half a line cannot be judged: `#` may begin a heading or `#1`.
        lines = self.open.source.split("\n")[:-1]
        tokens = _BLOCK_PARSER.parse("\n".join(lines))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        return self._take(_offset(lines, starts[-1]), Block("")) if len(starts) > 1 else None

    def _take_part(self) -> Block:
        """Cut before a list item, a line or a word. A code block or a table starts again after the cut."""
        source = self.open.source
        lines = source.split("\n")
        spans = [(token, token.map[0], token.map[1]) for token in _BLOCK_PARSER.parse(source) if token.map]
        items = [first for token, first, _ in spans if token.type == "list_item_open" and token.level == 1]
        places = [_offset(lines, max(items, default=0)), *(source.rstrip().rfind(gap) + 1 for gap in "\n ")]
        end = next((place for place in places if place > len(source) // 2), len(source))
        cut_line = source.count("\n", 0, end)
        reopener = "".join(
            f"{line[:MAX_REOPENER_CHARS]}\n"
            for token, first, after in spans
            if first < cut_line < after
            for line in lines[first : first + _LINES_THAT_REOPEN.get(token.type, 0)]
        )
        return self._take(end, Block(reopener, continues=True))

    def _take(self, end: int, following: Block) -> Block:
        source, continues = self.open
        self.open = following._replace(source=following.source + source[end:])
        return Block(source[:end], continues)


def _offset(lines: list[str], index: int) -> int:
    return sum(len(line) + 1 for line in lines[:index])


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).removesuffix("\n")
        yield Syntax(code, self.lexer_name, theme="ansi_dark", word_wrap=True, padding=(0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        # An address is spelled out, so that a link's text cannot hide where it leads.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # Models mean their line breaks.
                    child.type = "hardbreak"


def draw(source: str, console: Console, width: int) -> list[list[Segment]]:
    """The lines of some Markdown, with no blank ones around them and no padding after them."""
    options = console.options.update_width(width)
    lines = [_tidy(line) for line in console.render_lines(_Markdown(source), options, pad=False)]
    filled = [index for index, line in enumerate(lines) if line]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _tidy(line: list[Segment]) -> list[Segment]:
    # An entity such as `&#x202e;` becomes a control character only now.
    line = [Segment(printable(each.text).replace("\n", " "), each.style) for each in line]
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], *(Segment(last.text.rstrip(), last.style) for last in line[-1:])]
