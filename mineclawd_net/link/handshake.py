"""The handshake on a live link, for each end."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import trio

from mineclawd_net.link.connection import Link
from mineclawd_net.wire.bridge import Challenge, Hello, Welcome
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.handshake import check_welcome, make_challenge, make_hello, make_welcome

HANDSHAKE_WITHIN_S = 5


async def admit(link: Link, secrets: Mapping[str, str]) -> Hello:
    """The server's side. `secrets` holds each game's by its name. Raises `LinkClosed`."""
    with _handshake(link):
        challenge = make_challenge()
        link.send(challenge)
        hello = await link.receive_step(Hello)
        link.send(make_welcome(challenge, hello, secrets.get(hello.game)))
    return hello


async def greet(link: Link, game: str, secret: str, facts: Mapping[str, str], methods: Iterable[str]) -> None:
    """The side of a relay or a terminal. Raises `LinkClosed`."""
    with _handshake(link):
        challenge = await link.receive_step(Challenge)
        hello = make_hello(challenge, game, secret, facts, methods)
        link.send(hello)
        check_welcome(challenge, hello, await link.receive_step(Welcome), secret)


@contextmanager
def _handshake(link: Link) -> Iterator[None]:
    try:
        with trio.fail_after(HANDSHAKE_WITHIN_S):
            yield
    except ProtocolError as error:
        raise link.close(error.code, str(error)) from None
    except trio.TooSlowError:
        raise link.close(Code.TIMEOUT, f"the handshake took over {HANDSHAKE_WITHIN_S} s") from None
    link.establish()
