"""The game tick on which streams are read."""

from collections.abc import Awaitable

import trio
from trio.lowlevel import ParkingLot

from mineclawd_net import threads

TICK_S = 0.05
STREAMS_AT_ONCE = 20
"""Other work runs between such groups, so that a stop or a first token never waits behind all streams."""
ENDINGS_AT_ONCE = 4
"""An ending costs as much as dozens of reads, so a crowd of them would stall the streams that still run."""
LONGEST_SWEEP_S = 3 * TICK_S
"""When that other work is slow, the groups grow, so that the streams do not starve in their turn."""
CROWDED_S = TICK_S / 2
"""After being held up for this long, as by a crowd of new requests, all streams go at once."""
PAUSE_FOR_THREADS_S = 0.001
"""A thread rarely gets the GIL in the short gaps that reads leave, so a save would crawl without this."""
_SOONEST_S = 0.001


class Ticker:
    """The first task to wait keeps time for the rest, so idling costs nothing."""

    def __init__(self) -> None:
        self._waiting: ParkingLot | None = None
        self._sweep: trio.Event | None = None
        self._exit = trio.Semaphore(ENDINGS_AT_ONCE)

    def wait(self) -> Awaitable[None]:
        return self._keep_time() if self._waiting is None else self._waiting.park()

    async def give_way(self) -> None:
        """For a stream that has ended. It cannot be cancelled, since the answer has been paid for."""
        with trio.CancelScope(shield=True):
            async with self._exit:
                pass

    async def _keep_time(self) -> None:
        self._waiting = due = ParkingLot()
        tick = ((trio.current_time() + _SOONEST_S) // TICK_S + 1) * TICK_S
        try:
            await trio.sleep_until(tick)
            late_s = trio.current_time() - tick
            # With no CPU to spare, a sweep outlasts its tick. The next waits, and its reads are larger.
            if self._sweep is not None:
                await self._sweep.wait()
            self._waiting = None
            await self._wake_in_groups(due, late_s)
        finally:
            if self._waiting is due:
                self._waiting = None
            due.unpark_all()

    async def _wake_in_groups(self, due: ParkingLot, held_up_s: float) -> None:
        self._sweep = sweep = trio.Event()
        streams_a_second = len(due) / LONGEST_SWEEP_S
        try:
            while held_up_s < CROWDED_S and len(due) > STREAMS_AT_ONCE:
                due.unpark(count=max(STREAMS_AT_ONCE, int(held_up_s * streams_a_second)))
                before = trio.current_time()
                await trio.lowlevel.checkpoint()
                if threads.are_busy() and trio.current_time() - before < CROWDED_S:
                    await trio.sleep(PAUSE_FOR_THREADS_S)
                held_up_s = trio.current_time() - before
        finally:
            self._sweep = None
            sweep.set()


class Pace:
    """How one connection is read: on each tick or, with no ticker, as soon as anything arrives."""

    ticker: Ticker | None = None
