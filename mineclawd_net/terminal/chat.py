"""The interactive terminal: read a line, show what follows from it, and again."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from rich.text import Text

from mineclawd_net.client import LinkClosed
from mineclawd_net.errors import UsageError
from mineclawd_net.terminal.conversation import Conversation, command_for
from mineclawd_net.terminal.editor import Editor
from mineclawd_net.terminal.history import without_keys
from mineclawd_net.terminal.keyboard import Keyboard
from mineclawd_net.terminal.menu import choose
from mineclawd_net.terminal.screen import RichScreen

HISTORY_FILE = "terminal-history.json"

_LEAVE = ("exit", "quit")
_HELP = (
    "Here a wish needs no /mclawd, and /undo is short for /mineclawd undo. Tab completes, ↑ and Ctrl-R "
    "recall, Alt-Enter starts a new line, Ctrl-C stops a request, and Ctrl-D or /exit leaves."
)


class Chat:
    """`extras` are further commands, by their word, which never reach the server."""

    def __init__(
        self,
        root: Path,
        conversation: Conversation,
        screen: RichScreen,
        extras: Mapping[str, Callable[[], None]],
    ) -> None:
        keyboard = Keyboard()
        conversation.choose = partial(choose, keyboard, conversation.stop)
        self._conversation = conversation
        self._screen = screen
        self._extras = extras
        self._editor = Editor(keyboard, conversation, root / "mineclawd" / HISTORY_FILE, [*extras, _LEAVE[0]])

    async def read(self) -> str | None:
        """The next command for the server, or None to leave."""
        while True:
            self._screen.gap()
            typed = await self._editor.read()
            if typed is None:
                return None
            typed = typed.strip()
            word = typed[1:].lower() if typed.startswith("/") else ""
            if word in _LEAVE:
                return None
            if typed:
                self._screen.typed(without_keys(typed))
                if word in self._extras:
                    self._extras[word]()
                    continue
                try:
                    return command_for(typed)
                except UsageError as error:
                    self._screen.problem(str(error))

    async def run(self, command: str) -> None:
        try:
            await self._conversation.run(command)
        except LinkClosed as reason:
            self._screen.problem(f"The link to the server ended: {reason}. Your next line makes a new one.")
        else:
            if command.lower().split() in (["mineclawd", "help"], ["mineclawd"]):
                self._screen.show(Text(_HELP, "dim"))
