"""Accepts connections, and hands on those that prove that they belong to a game."""

import errno
import ipaddress
import logging
import ssl
from collections.abc import Awaitable, Callable, Mapping

import trio

from mineclawd_net.errors import UserError
from mineclawd_net.link.connection import Link, LinkClosed, Tap, open_link
from mineclawd_net.link.handshake import admit
from mineclawd_net.wire.bridge import Hello
from mineclawd_net.wire.message import Sender

MAX_STRANGERS = 64
"""Connections that have not finished the handshake."""
STRANGER_GRACE_S = 0.5
"""With that many, the oldest gives way once it has had this long, so idlers cannot lock a relay out."""
ACCEPT_RETRY_S = 0.1

log = logging.getLogger(__name__)


async def open_listeners(host: str, port: int) -> list[trio.SocketListener]:
    try:
        listeners = await trio.open_tcp_listeners(port, host=host)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use: stop the program that has it, or choose another with --port."
            ) from None
        raise UserError(
            f"Cannot listen on {host} port {port} ({error.strerror}): check --host and --port."
        ) from None
    return listeners


def is_loopback(listeners: list[trio.SocketListener]) -> bool:
    return all(ipaddress.ip_address(each.socket.getsockname()[0]).is_loopback for each in listeners)


class Acceptor:
    """Runs `serve_link` for each authenticated link. No fault of one link gets past it."""

    def __init__(
        self,
        secrets: Mapping[str, str],
        serve_link: Callable[[Link, Hello, str], Awaitable[None]],
        tls: ssl.SSLContext | None = None,
        make_tap: Callable[[str], Tap] | None = None,
    ) -> None:
        self._secrets = secrets
        self._serve_link = serve_link
        self._tls = tls
        self._make_tap = make_tap
        self._strangers: dict[trio.SocketStream, float] = {}

    async def accept_forever(self, listener: trio.SocketListener, links: trio.Nursery) -> None:
        async with listener:
            while True:
                await self._make_room()
                try:
                    socket = await listener.accept()
                except OSError as error:
                    log.warning("Cannot accept a connection: %s", error.strerror)
                    await trio.sleep(ACCEPT_RETRY_S)
                else:
                    self._strangers[socket] = trio.current_time()
                    links.start_soon(self._serve, socket)

    async def _make_room(self) -> None:
        while len(self._strangers) >= MAX_STRANGERS:
            oldest, since = next(iter(self._strangers.items()))
            if trio.current_time() < since + STRANGER_GRACE_S:
                await trio.sleep(STRANGER_GRACE_S / 10)
            else:
                del self._strangers[oldest]
                await oldest.aclose()

    async def _serve(self, socket: trio.SocketStream) -> None:
        peer = _peer_of(socket)
        stream = trio.SSLStream(socket, self._tls, server_side=True) if self._tls else socket
        try:
            async with open_link(
                stream, Sender.RELAY, self._make_tap(peer) if self._make_tap else None
            ) as link:
                hello = await admit(link, self._secrets)
                self._strangers.pop(socket, None)
                await self._serve_link(link, hello, peer)
        except LinkClosed as reason:
            # A port check connects and leaves, which is not worth a line.
            log.log(logging.WARNING if reason.code else logging.DEBUG, "Turned %s away: %s", peer, reason)
        except Exception:
            log.exception("Closed the link from %s after an error in the server", peer)
        finally:
            self._strangers.pop(socket, None)


def _peer_of(socket: trio.SocketStream) -> str:
    try:
        return "{}:{}".format(*socket.socket.getpeername())
    except OSError:
        return "a peer that has left"
