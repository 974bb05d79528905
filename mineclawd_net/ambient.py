"""The wall clock, random ids and the web: the inputs that a capture records and a replay supplies again.

Secrets and nonces never come from here.
"""

from __future__ import annotations

import secrets
import time
import uuid
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx


class Ambient:
    """The real sources. Subclass it, and set `current`, to watch or replace them."""

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def random_hex(self, digits: int) -> str:
        return secrets.token_hex(digits)[:digits]

    async def exchange(self, transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
        return await transport.handle_async_request(request)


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
