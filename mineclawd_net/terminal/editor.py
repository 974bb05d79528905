"""The prompt: line editing, history, and the server's own completions."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import trio
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings

from mineclawd_net.terminal.conversation import Conversation
from mineclawd_net.terminal.history import PrivateHistory
from mineclawd_net.terminal.keyboard import STYLE, Keyboard

MENU_ROWS = 7


class _Commands(Completer):
    def __init__(self, conversation: Conversation, local_words: Iterable[str]) -> None:
        self._conversation = conversation
        self._local_words = [*local_words, "mineclawd", "mclawd"]
        self._trio = trio.lowlevel.current_trio_token()

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if not typed.startswith("/"):
            return
        before, space, word = typed[1:].rpartition(" ")
        line = typed[1:] if before.lower().split()[:1] == ["mineclawd"] else f"mineclawd {typed[1:]}"
        options = [*trio.from_thread.run(self._conversation.suggest, line, trio_token=self._trio)]
        if not space:
            options += [each for each in self._local_words if each.startswith(word.lower())]
        for option in options:
            yield Completion(option, -len(word))


class Editor:
    def __init__(
        self, keyboard: Keyboard, conversation: Conversation, history: Path, local_words: Iterable[str]
    ) -> None:
        keys = KeyBindings()
        keys.add("c-c")(lambda event: event.current_buffer.reset())
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        self._keyboard = keyboard
        self._session: PromptSession[str] = PromptSession(
            [("class:mark", "› ")],
            placeholder=[("class:hint", "A wish, /help, or Ctrl-D to leave")],
            prompt_continuation="  ",
            history=PrivateHistory(history),
            completer=_Commands(conversation, local_words),
            complete_while_typing=Condition(lambda: self._session.default_buffer.text.startswith("/")),
            reserve_space_for_menu=MENU_ROWS,
            key_bindings=keys,
            style=STYLE,
            erase_when_done=True,
            input=keyboard.input,
            output=keyboard.output,
        )

    async def read(self) -> str | None:
        """None for Ctrl-D. The line leaves the screen, so that it can be shown again with no key in it."""
        try:
            return await self._keyboard.run(
                self._session.app, partial(self._session.prompt, handle_sigint=False)
            )
        except EOFError:
            return None
