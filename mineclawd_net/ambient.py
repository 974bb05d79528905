"""The clock, random ids, the web and slow work: the inputs that a capture records and a replay supplies.

Secrets and nonces never come from here.
"""

import secrets
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import partial

lazy import httpx

from mineclawd_net import threads

PROCESS = "process"
"""The name, for `wait_for`, of running another program."""

type Witness = Callable[[bytes], None]


class Ambient:
    """The real sources. Subclass it, and set `current`, to watch or replace them."""

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def random_hex(self, digits: int) -> str:
        return secrets.token_hex(digits)[:digits]

    async def exchange(self, transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
        return await transport.handle_async_request(request)

    def reading(self, response: httpx.Response) -> AbstractContextManager[Witness | None]:
        return nullcontext()

    async def wait_for[T](
        self, name: str, work: Callable[[], Awaitable[T]], result: type[T] | None = None, question: str = ""
    ) -> T:
        return await work()


_REAL = Ambient()
current: ContextVar[Ambient] = ContextVar("ambient", default=_REAL)


def now_ms() -> int:
    """Milliseconds since the Unix epoch."""
    return current.get().now_ms()


def random_hex(digits: int) -> str:
    return current.get().random_hex(digits)


def random_uuid() -> str:
    return str(uuid.UUID(random_hex(32), version=4))


async def exchange(transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
    """Send one HTTP request. Every request to a model or a web service passes through here."""
    return await current.get().exchange(transport, request)


def reading(response: httpx.Response) -> AbstractContextManager[Witness | None]:
    """Surround the loop over a response's stream with this, and show each read to the witness, if any.

    A generator around the stream would need no help, but each read would have to pass through it twice.
    """
    return current.get().reading(response)


async def wait_for[T](
    name: str, work: Callable[[], Awaitable[T]], result: type[T] | None = None, question: str = ""
) -> T:
    """Do work that takes real time. A replay makes it end at the same point among the other inputs.

    With the type of its `result`, a replay supplies that, or the `UserError`, and does not do the work.
    A `question` is what the work sends to the game, which a replay compares.
    """
    return await current.get().wait_for(name, work, result, question)


async def in_thread[T, *Arguments](
    work: Callable[[*Arguments], T], *arguments: *Arguments, result: type[T] | None = None
) -> T:
    """`wait_for` a blocking function, such as one that uses the disk."""
    name = getattr(work, "__name__", "")
    return await wait_for(name, partial(threads.run, work, *arguments), result)


async def in_order(name: str) -> None:
    """Mark where an input takes effect, a few task switches after it came. Only a replay waits here."""
    await wait_for(name, _nothing)


async def _nothing() -> None:
    pass
