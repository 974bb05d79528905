"""The screen for pipes and cron: the final answer on stdout, and all else on stderr."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from mineclawd_net.server.lines import SPEAKER
from mineclawd_net.terminal.conversation import Ending
from mineclawd_net.text import printable
from mineclawd_net.wire.bridge import Chat


class PlainScreen:
    def __init__(self, *, is_quiet: bool = False) -> None:
        self.replies_are_output = False
        """What the server says is then the answer, as it is for `/status`."""
        self._is_quiet = is_quiet
        self._turn: list[str] = []
        """Only the end of the request shows that this is the answer, and not a remark before a tool."""

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        yield

    @contextmanager
    def asking(self) -> Iterator[None]:
        self._progress(self._take_turn())
        yield

    def write(self, markdown: str) -> None:
        self._turn.append(markdown)

    def tool_started(self, what: str) -> None:
        self._progress(self._take_turn())
        self._progress(f"* {what}")

    def tool_finished(self, what: str, *, failed: bool) -> None:
        if failed:
            self._progress(f"! Failed: {what}")

    def say(self, chat: Chat) -> None:
        text = printable(chat.plain).removeprefix(SPEAKER.text)
        if self.replies_are_output:
            print(text, flush=True)
        else:
            _tell(text)

    def answered(self, question: str, answer: str) -> None:
        _tell(f"? {question}\n  {answer}")

    def end(self, ending: Ending, error: str) -> None:
        text = self._take_turn()
        if ending is not Ending.DONE:
            self._progress(text)
            _tell(error)
        elif text:
            print(text, flush=True)

    def _take_turn(self) -> str:
        text, self._turn = "".join(self._turn), []
        return text.lstrip("\n").rstrip()

    def _progress(self, text: str) -> None:
        if not self._is_quiet:
            _tell(text)


def _tell(text: str) -> None:
    # A request must not end, and pass for a success, because nobody reads its progress.
    with suppress(OSError):
        if text:
            print(text, file=sys.stderr, flush=True)
