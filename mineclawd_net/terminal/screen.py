"""The screen for a real terminal. What is finished goes to the scrollback, and a live area lies below it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import msgspec
import trio
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.table import Table
from rich.text import Text

from mineclawd_net.server.lines import SPEAKER
from mineclawd_net.tasks import background
from mineclawd_net.terminal.console import make_console
from mineclawd_net.terminal.conversation import Ending
from mineclawd_net.terminal.markdown import Block, Blocks, draw
from mineclawd_net.text import ELLIPSIS, cut, printable
from mineclawd_net.wire.bridge import Chat

FRAME_S = 0.08
MAX_WIDTH_CELLS = 120
TOOL_LINE_UNITS = 300

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_THINKING = "Thinking"
_QUOTE = "│ "
_CHAT_STYLES = {
    "gray": "dim",
    "dark_gray": "dim",
    "red": "red",
    "yellow": "yellow",
    "gold": "yellow",
    "green": "green",
    "aqua": "cyan",
    "blue": "blue",
    "light_purple": "magenta",
}


class _Component(msgspec.Struct):
    text: str = ""
    color: str = ""
    bold: bool = False
    extra: list[_Component] = []


class RichScreen:
    def __init__(self) -> None:
        self.console = make_console()
        self._blocks = Blocks()
        self._drawn: tuple[Block, int, list[list[Segment]]] = (Block(""), 0, [])
        self._live: Live | None = None
        self._activity = _THINKING
        self._started_at = 0.0
        self._last_kind = ""

    def show(self, renderable: RenderableType, kind: str = "") -> None:
        """A blank line comes first, unless the last thing shown was of the same `kind`."""
        with self.console:
            if self._last_kind and kind != self._last_kind:
                self.console.line()
            self._last_kind = kind or "other"
            self.console.print(renderable)

    def gap(self) -> None:
        """Leave a blank line for a prompt to follow."""
        if self._last_kind:
            self.console.line()
        self._last_kind = ""

    def typed(self, line: str) -> None:
        self.show(marked("›", "bold magenta", Text(printable(line), "bold")))

    def problem(self, text: str) -> None:
        self.show(marked("✗", "red", Text(printable(text), "red")))

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        self._started_at, self._activity = trio.current_time(), _THINKING
        try:
            async with background() as tasks:
                if self.console.is_interactive:
                    self._go_live()
                    tasks.start_soon(self._animate)
                yield
        finally:
            self._leave_live()

    @contextmanager
    def asking(self) -> Iterator[None]:
        self._end_text()
        was_live = self._live is not None
        self._leave_live()
        self.gap()
        yield
        if was_live:
            self._go_live()

    def write(self, markdown: str) -> None:
        for block in self._blocks.feed(markdown):
            self._show_block(block)

    def tool_started(self, what: str) -> None:
        self._end_text()
        self._activity = what

    def tool_finished(self, what: str, *, failed: bool) -> None:
        self._activity = _THINKING
        if what:
            text = Text(cut(what, TOOL_LINE_UNITS, ELLIPSIS) + (" (failed)" if failed else ""), "dim")
            self.show(marked("✗", "red", text) if failed else marked("✓", "green", text), "tool")

    def say(self, chat: Chat) -> None:
        self._end_text()
        text = Text()
        for span in msgspec.json.decode(chat.component, type=_Component).extra:
            if span.text != SPEAKER.text:
                style = f"{_CHAT_STYLES.get(span.color, '')} {'bold' if span.bold else ''}"
                text.append(printable(span.text), style.strip())
        self.show(Group(*(row for line in text.split() for row in self._keep_quoted(line))))

    def answered(self, question: str, answer: str) -> None:
        self.show(marked("?", "bold cyan", Text.assemble(question, "\n", (answer, "cyan"))))

    def end(self, ending: Ending, error: str) -> None:
        self._end_text()
        if ending is Ending.STOPPED:
            self.show(marked("■", "yellow", Text("Stopped.", "yellow")))
        elif error:
            self.problem(error)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The live area. It must fit the window, since what scrolls out of it cannot be erased."""
        block, width = self._blocks.open, console.width
        if self._drawn[:2] != (block, width):
            self._drawn = block, width, self._draw(block)
        lines = self._drawn[2][-max(console.height - 4, 1) :]
        if lines:
            yield SegmentLines(lines if block.continues else [[], *lines], new_lines=True)
        elapsed_s = trio.current_time() - self._started_at
        hint = f"  {elapsed_s:.0f} s · Ctrl-C stops"
        activity = Text("Writing" if lines else self._activity)
        activity.truncate(max(width - len(hint) - 3, width // 2), overflow="ellipsis")
        spinner = _SPINNER[int(elapsed_s / FRAME_S) % len(_SPINNER)]
        yield Segment.line()
        yield Text.assemble((spinner, "magenta"), " ", activity, (hint, "dim"), no_wrap=True, overflow="crop")

    def _keep_quoted(self, line: Text) -> list[Text]:
        """A quoted line keeps its bar where it wraps, so that no part of it can pass for our words."""
        if not line.plain.startswith(_QUOTE):
            return [line]
        bar, quoted = line[: len(_QUOTE)], line[len(_QUOTE) :]
        return [bar + row for row in quoted.wrap(self.console, max(self.console.width - len(_QUOTE), 1))]

    def _draw(self, block: Block) -> list[list[Segment]]:
        return draw(block.source, self.console, min(self.console.width, MAX_WIDTH_CELLS))

    def _show_block(self, block: Block) -> None:
        if lines := self._draw(block):
            self.show(SegmentLines(lines, new_lines=True), self._last_kind if block.continues else "")

    def _end_text(self) -> None:
        self._show_block(self._blocks.finish())

    def _go_live(self) -> None:
        self._live = Live(self, console=self.console, auto_refresh=False, transient=True)
        self._live.start()

    def _leave_live(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    async def _animate(self) -> None:
        while True:
            await trio.sleep(FRAME_S)
            if self._live:
                self._live.refresh()


def marked(mark: str, style: str, text: Text) -> Table:
    """Text with a mark before it, under which its further lines are indented."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(Text(mark, style), text)
    return grid
