"""Runs prompt_toolkit in a thread, and looks after the keys that are pressed while it is not running."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
lazy import termios

import trio
from prompt_toolkit import Application
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style

from mineclawd_net.tasks import background

QUIET_S = 0.35
"""Longer than the gap between the keys of someone who is typing a sentence."""

STYLE = Style.from_dict(
    {
        "mark": "bold ansimagenta",
        "question": "bold",
        "chosen": "bold ansicyan",
        "hint": "ansibrightblack",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:ansicyan reverse",
    }
)


class Keyboard:
    def __init__(self) -> None:
        self.input = create_input()
        self.output = create_output(sys.stdout if sys.stdout.isatty() else sys.stderr)
        if isinstance(self.output, Vt100_Output):
            # Nothing here needs the cursor's position, and a late report would arrive as typed text.
            self.output.enable_cpr = False

    async def run[T](self, app: Application[Any], interact: Callable[[], T]) -> T:
        """Call `interact`, which runs `app`. Cancelling closes the app and restores the terminal."""
        cancelled = threading.Event()

        def leave_if_cancelled(_: object) -> None:
            if cancelled.is_set() and app.future and not app.future.done():
                app.exit()

        async def pass_on_cancellation() -> None:
            try:
                await trio.sleep_forever()
            finally:
                cancelled.set()
                app.invalidate()

        app.before_render += leave_if_cancelled
        try:
            async with background() as tasks:
                tasks.start_soon(pass_on_cancellation)
                result = await trio.to_thread.run_sync(interact)
                await trio.lowlevel.checkpoint_if_cancelled()
        finally:
            app.before_render -= leave_if_cancelled
        return result

    async def discard_typed_ahead(self) -> list[KeyPress]:
        """Take every key away until the keyboard has been still for a moment. Returns the last ones."""
        clear_typeahead(self.input)
        last: list[KeyPress] = []
        with self.input.raw_mode():
            while True:
                while keys := self.input.read_keys():
                    last = keys
                await trio.sleep(QUIET_S)
                if not (keys := self.input.read_keys() + self.input.flush_keys()):
                    return last
                last = keys


@contextmanager
def no_echo() -> Iterator[None]:
    """Keeps keys that are pressed during a request from landing in its text. They wait for the prompt."""
    if sys.platform == "win32":  # Its console echoes only while a program reads.
        yield
        return
    before = termios.tcgetattr(sys.stdin)
    quiet = before.copy()
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):  # The window may have been closed.
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
