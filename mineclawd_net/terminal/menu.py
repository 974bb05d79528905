"""Puts a question to the person at the keyboard."""

import textwrap
from collections.abc import Callable
from functools import partial

from prompt_toolkit import Application, PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import FormattedTextControl, Layout, Window

from mineclawd_net.terminal.conversation import Choice, takes_free_text
from mineclawd_net.terminal.keyboard import STYLE, Keyboard
from mineclawd_net.text import cut, one_line
from mineclawd_net.wire.payloads import Question

TYPED_ANSWER_UNITS = 2_000
ESCAPE_WAIT_S = 0.05


async def choose(keyboard: Keyboard, stop: Callable[[], None], question: Question) -> Choice:
    """Only a key that is pressed once the question is in sight counts. Ctrl-C calls `stop`."""
    try:
        if any(press.key == Keys.ControlC for press in await keyboard.discard_typed_ahead()):
            raise _Interrupted
        app = _Menu(question).app(keyboard)
        index = await keyboard.run(app, partial(app.run, handle_sigint=False))
        if takes_free_text(question) and index == len(question.options) - 1:
            return await _read_answer(keyboard, question)
    except _Interrupted:
        stop()
        return None
    except EOFError:
        return None
    return index


class _Interrupted(Exception):
    pass


async def _read_answer(keyboard: Keyboard, question: Question) -> str:
    session = PromptSession[str](
        lambda: [*_heading(question), ("class:chosen", "› ")],
        style=STYLE,
        erase_when_done=True,
        input=keyboard.input,
        output=keyboard.output,
        interrupt_exception=_Interrupted,
    )
    text = await keyboard.run(session.app, partial(session.prompt, handle_sigint=False))
    return cut(one_line(text), TYPED_ANSWER_UNITS)


def _heading(question: Question) -> StyleAndTextTuples:
    return [("class:chosen", "? "), ("class:question", _wrapped(question.question, 2))]


def _wrapped(text: str, indent: int) -> str:
    """Lines that end between words, for text that starts `indent` cells from the edge."""
    width = max(get_app().output.get_size().columns - indent - 1, 1)
    return f"\n{' ' * indent}".join(textwrap.wrap(one_line(text), width)) + "\n"


class _Menu:
    """It starts on the first option, which for an approval is No. Only Enter answers."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._index = 0
        self._shortcuts = {str(index + 1): index for index in range(len(question.options))}
        if not takes_free_text(question):
            self._shortcuts |= dict.fromkeys("yY", 1)
        self._typed = ""

    def app(self, keyboard: Keyboard) -> Application[int | None]:
        keys = KeyBindings()
        keys.add("up")(lambda _: self._move(-1))
        keys.add("down")(lambda _: self._move(1))
        keys.add("tab")(lambda _: self._move(1))
        keys.add("<any>")(self._jump)
        keys.add("<bracketed-paste>")(lambda _: None)
        keys.add("enter")(lambda event: event.app.exit(self._index))
        keys.add("escape", eager=True)(lambda event: event.app.exit(None))
        keys.add("c-d")(lambda event: event.app.exit(None))
        keys.add("c-c")(lambda event: event.app.exit(exception=_Interrupted))
        control = FormattedTextControl(self._text, show_cursor=False, key_bindings=keys, focusable=True)
        app = Application[int | None](
            Layout(Window(control, wrap_lines=True, dont_extend_height=True)),
            style=STYLE,
            erase_when_done=True,
            input=keyboard.input,
            output=keyboard.output,
        )
        app.ttimeoutlen = ESCAPE_WAIT_S
        return app

    def _move(self, step: int) -> None:
        self._index = min(max(self._index + step, 0), len(self._question.options) - 1)
        self._typed = ""

    def _jump(self, event: KeyPressEvent) -> None:
        # The end of a sentence that was meant for the prompt, such as "day" or "to 2", must not be a yes.
        is_shortcut = takes_free_text(self._question) or not self._typed.strip("0123456789yYnN")
        self._typed += event.data
        if is_shortcut and event.data in self._shortcuts:
            self._index = self._shortcuts[event.data]
        elif not takes_free_text(self._question):
            self._index = int(self._typed.lower() in ("ye", "yes"))

    def _text(self) -> StyleAndTextTuples:
        text = _heading(self._question)
        for index, option in enumerate(self._question.options):
            line = f"{index + 1}. {_wrapped(option, 5)}"
            is_chosen = index == self._index
            text += (
                [("[SetCursorPosition]", ""), ("class:chosen", f"› {line}")]
                if is_chosen
                else [("", f"  {line}")]
            )
        leave = "skips" if takes_free_text(self._question) else "refuses"
        return [*text, ("class:hint", "  " + _wrapped(f"↑↓ or number, then Enter · Esc {leave}", 2).rstrip())]
