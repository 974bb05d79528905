"""Disk work off the trio thread: in the order asked for, and finished even if the caller is cancelled."""

from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import trio

from mineclawd_net import ambient
from mineclawd_net.store.files import StoreError


class Turns:
    """Work under one key runs one at a time, first come first served. Other keys do not wait for it.

    The shield has no deadline: giving up on a thread would not stop its write, only lose the order.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, trio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, key: Hashable) -> AsyncIterator[None]:
        lock = self._locks.setdefault(key, trio.Lock())
        with trio.CancelScope(shield=True):
            try:
                lock.acquire_nowait()  # Saves a pass through the scheduler.
            except trio.WouldBlock:
                await lock.acquire()
            try:
                yield
            finally:
                lock.release()

    async def run[T, *Arguments](
        self, key: Hashable, work: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        """Call `work` in a thread when its turn comes."""
        async with self.take(key):
            return await ambient.in_thread(work, *arguments)


@dataclass
class _Batch:
    done: trio.Event = field(default_factory=trio.Event)
    failure: str | None = None


class SharedWrite:
    """All who ask while one write is under way share the next, so a crowd costs two writes."""

    def __init__(self, write: Callable[[], Awaitable[None]]) -> None:
        self._write = write
        self._lock = trio.Lock()
        self._waiting: _Batch | None = None

    async def __call__(self) -> None:
        """Return when a write that began after this call has ended."""
        # A replay follows each caller's wait and not the write, since who shares which is down to chance.
        await ambient.wait_for("shared write", self._share)

    async def _share(self) -> None:
        with trio.CancelScope(shield=True):
            if batch := self._waiting:
                await batch.done.wait()
                if batch.failure:
                    raise StoreError(batch.failure)
                return
            batch = self._waiting = _Batch()
            try:
                async with self._lock:
                    self._waiting = None
                    await self._write()
            except Exception as error:
                batch.failure = str(error)
                raise
            finally:
                batch.done.set()
