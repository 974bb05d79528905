"""Nurseries from which a lone exception comes out bare, not in a group."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def joined() -> AsyncIterator[trio.Nursery]:
    """The block ends when its tasks have."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        error = group.exceptions[0]
        raise error from error.__cause__


@asynccontextmanager
async def background() -> AsyncIterator[trio.Nursery]:
    """The tasks are cancelled when the block ends."""
    async with joined() as nursery:
        yield nursery
        nursery.cancel_scope.cancel()
