"""Reaches the server of a gameDir, and runs one if there is none."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import trio

from mineclawd_net.client import Client, connect
from mineclawd_net.errors import UserError
from mineclawd_net.logs import log_to_stderr
from mineclawd_net.server.game import Game
from mineclawd_net.server.service import Options, Server, open_server
from mineclawd_net.store.files import StoreError
from mineclawd_net.store.gamedir import GameDirInUse

JOIN_WITHIN_S = 10
RETRY_AFTER_S = 0.1
RELAY_DIALS_WITHIN_S = 2


class Joined(NamedTuple):
    client: Client
    is_own: bool
    """The server runs in this process, and ends with it."""


@asynccontextmanager
async def join(root: Path) -> AsyncIterator[Joined]:
    async with AsyncExitStack() as held:
        yield await _join(root, held)


async def _join(root: Path, held: AsyncExitStack) -> Joined:
    # The lock says whether a server runs. `bridge.properties` cannot: its port may have a new owner.
    deadline = trio.current_time() + JOIN_WITHIN_S
    while True:
        try:
            server = await _serve(root, held)
        except GameDirInUse:
            pass
        except StoreError:
            # Someone who may not write to the gameDir can still join its server.
            with suppress(UserError):
                return Joined(await held.enter_async_context(connect(root)), is_own=False)
            raise
        else:
            await _let_relay_dial(server.games[0])
            return Joined(await held.enter_async_context(connect(root)), is_own=True)
        try:
            return Joined(await held.enter_async_context(connect(root)), is_own=False)
        except UserError as error:
            # The holder may be starting, or shutting down.
            if trio.current_time() > deadline:
                raise UserError(
                    f"Another mineclawd-net holds {root} but cannot be joined, so restart it: {error}"
                ) from None
        await trio.sleep(RETRY_AFTER_S)


async def _serve(root: Path, held: AsyncExitStack) -> Server:
    formatter = log_to_stderr(logging.WARNING)
    server = await held.enter_async_context(open_server(Options([root], port=0)))
    formatter.redact = server.redact
    return server


async def _let_relay_dial(game: Game) -> None:
    """A relay needs a moment to find a new server, and without RCON it is the only way into the game."""
    if game.rcon.unavailable() and any((game.dir.root / name).is_dir() for name in ("mods", "plugins")):
        with trio.move_on_after(RELAY_DIALS_WITHIN_S):
            await game.wait_for_relay()
