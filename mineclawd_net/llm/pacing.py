"""The game tick on which streams are read."""

from collections.abc import Awaitable

import trio
from trio.lowlevel import ParkingLot

TICK_S = 0.05
STREAMS_AT_ONCE = 20
"""Other work runs between such groups, so that a stop or a first token never waits behind all streams."""
LONGEST_SWEEP_S = 3 * TICK_S
"""When that other work is slow, the groups grow, so that the streams do not starve in their turn."""
_SOONEST_S = 0.001


class Ticker:
    """The first task to wait keeps time for the rest, so idling costs nothing."""

    def __init__(self) -> None:
        self._waiting: ParkingLot | None = None
        # Without a core to spare, a sweep outlasts its tick. The next is then late, and its reads larger.
        self._sweeping = trio.Lock()

    def wait(self) -> Awaitable[None]:
        return self._keep_time() if self._waiting is None else self._waiting.park()

    async def _keep_time(self) -> None:
        self._waiting = due = ParkingLot()
        try:
            await trio.sleep(TICK_S + _SOONEST_S - (trio.current_time() + _SOONEST_S) % TICK_S)
            async with self._sweeping:
                self._waiting = None
                await _wake_in_groups(due)
        finally:
            if self._waiting is due:
                self._waiting = None
            due.unpark_all()


async def _wake_in_groups(due: ParkingLot) -> None:
    streams_a_second, count = len(due) / LONGEST_SWEEP_S, STREAMS_AT_ONCE
    while len(due) > count:
        due.unpark(count=count)
        before = trio.current_time()
        await trio.lowlevel.checkpoint()
        count = max(STREAMS_AT_ONCE, int((trio.current_time() - before) * streams_a_second))


class Pace:
    """How one connection is read: on each tick or, with no ticker, as soon as anything arrives."""

    ticker: Ticker | None = None
