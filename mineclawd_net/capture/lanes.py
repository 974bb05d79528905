"""Tells on whose behalf the server is acting, so that players side by side never get each other's inputs.

The server starts a player's tasks from the task that read their frame, so they inherit what is set here.
"""

from contextlib import suppress
from contextvars import ContextVar
from uuid import UUID

from mineclawd_net.wire.bridge import Hello
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL, Frame

type Lane = tuple[str, UUID]
"""A game's name and a player."""

current: ContextVar[Lane] = ContextVar("lane", default=("", NIL))


def enter(frame: Frame) -> None:
    """Call it in a link's own task, for each frame that the link receives."""
    game, _ = current.get()
    if not game and frame.channel == Hello.channel:
        with suppress(ProtocolError):
            game = Hello.parse(frame.body).game
    current.set((game, frame.player))
