"""The game tick on which streams are read."""

import itertools
from collections.abc import Awaitable

import trio

TICK_S = 0.05
PHASES = 2
"""Streams take turns within a tick, so that a new stream's first token never waits behind them all.

Each phase is a wake-up of its own: with 100 streams, five cost a tenth more CPU than two.
"""
_SOONEST_S = 0.001


class Phase:
    """One moment in each tick. The first task to wait keeps time for the rest, so idling costs nothing."""

    def __init__(self, offset_s: float) -> None:
        self._offset_s = offset_s
        self._next: trio.Event | None = None

    def wait(self) -> Awaitable[None]:
        return self._keep_time() if self._next is None else self._next.wait()

    async def _keep_time(self) -> None:
        self._next = tick = trio.Event()
        try:
            await trio.sleep(
                TICK_S + _SOONEST_S - (trio.current_time() + _SOONEST_S - self._offset_s) % TICK_S
            )
        finally:
            self._next = None
            tick.set()


class Ticker:
    def __init__(self) -> None:
        self._phases = itertools.cycle([Phase(TICK_S * index / PHASES) for index in range(PHASES)])

    def next_phase(self) -> Phase:
        return next(self._phases)


class Pace:
    """How one connection is read: on a phase of the tick or, with none, as soon as anything arrives."""

    phase: Phase | None = None
