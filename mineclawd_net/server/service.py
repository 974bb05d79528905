"""Starts and stops the whole server: its games, its listeners and its model client."""

import ipaddress
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import trio

from mineclawd_net.agent.tools.base import OWNER_LEVEL
from mineclawd_net.errors import UsageError
from mineclawd_net.link.connection import Link, Tap
from mineclawd_net.link.listener import Acceptor, is_loopback, open_listeners
from mineclawd_net.llm.client import open_model_client
from mineclawd_net.server.access import Access
from mineclawd_net.server.dispatch import Dispatcher
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Peer
from mineclawd_net.server.request import SHUTTING_DOWN
from mineclawd_net.server.upkeep import keep_helper_current
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Hello
from mineclawd_net.wire.frames import NIL
lazy from mineclawd_net.link.certificate import make_tls

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 25590
REQUESTS_END_WITHIN_S = 5
TITLES_END_WITHIN_S = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    game_dirs: Sequence[Path]
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    """0 picks a free one."""
    advertised_host: str = ""
    """What relays are told to dial, if that is not the address bound."""
    tls: bool = False
    unsafe_no_tls: bool = False


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    games: Sequence[Game]

    def redact(self, text: str) -> str:
        for game in self.games:
            text = game.dir.redact(text)
        return text


@asynccontextmanager
async def open_server(
    options: Options, make_tap: Callable[[str], Tap] | None = None
) -> AsyncIterator[Server]:
    """Serve until the block ends. Running requests are then stopped and saved, and links told goodbye."""
    with ExitStack() as held:
        gamedirs = [held.enter_context(GameDir(root)) for root in _distinct(options.game_dirs)]
        listeners = await open_listeners(options.host, options.port)
        for listener in listeners:
            held.callback(listener.socket.close)
        if not (is_loopback(listeners) or options.tls or options.unsafe_no_tls):
            raise UsageError(
                f"Other machines can reach {options.host}, and could read and change what passes there: "
                "add --tls, or --unsafe-no-tls if the network is private."
            )
        tls, pin = None, None
        if options.tls:
            tls, pin = make_tls()
        bound, port = listeners[0].socket.getsockname()[:2]
        host = options.advertised_host or _address_to_dial(bound)
        async with open_model_client() as models, background() as tasks, background() as accepting:
            games = {each.identity[0]: Game(each, models, tasks) for each in gamedirs}
            secrets = dict(each.identity for each in gamedirs)
            acceptor = Acceptor(secrets, partial(_serve_link, games), tls, make_tap)
            for game in games.values():
                game.dir.publish(host, port, pin)
                game.take_notices()
                game.spawn(
                    partial(keep_helper_current, game, Access(game, NIL, OWNER_LEVEL, came_by_relay=False))
                )
            for listener in listeners:
                accepting.start_soon(acceptor.accept_forever, listener, tasks)
            try:
                yield Server(host, port, list(games.values()))
            finally:
                with trio.CancelScope(shield=True):
                    accepting.cancel_scope.cancel()
                    await _wind_down(list(games.values()))


async def _serve_link(games: dict[str, Game], link: Link, hello: Hello, address: str) -> None:
    game = games[hello.game]
    await Dispatcher(game, Peer(link, hello, address, game.dir.redact)).run()


async def _wind_down(games: Sequence[Game]) -> None:
    for game in games:
        game.is_closing = True
    requests = [request for game in games for request in game.requests.values()]
    for request in requests:
        request.cancel(SHUTTING_DOWN)
    with trio.move_on_after(REQUESTS_END_WITHIN_S):
        for request in requests:
            await request.finished.wait()
    with trio.move_on_after(TITLES_END_WITHIN_S):
        for title_made in [event for game in games for event in game.titling.values()]:
            await title_made.wait()
    for game in games:
        await game.rcon.aclose()


def _distinct(roots: Sequence[Path]) -> list[Path]:
    return list(dict.fromkeys(root.resolve() for root in roots))


def _address_to_dial(bound: str) -> str:
    address = ipaddress.ip_address(bound)
    if address.is_unspecified:
        return "::1" if address.version == 6 else DEFAULT_HOST
    return bound
