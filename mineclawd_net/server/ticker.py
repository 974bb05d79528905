"""One timer for all the streams of a game that are holding text back until the next tick."""

import logging
from collections.abc import Callable

import trio

from mineclawd_net.llm.pacing import TICK_S

log = logging.getLogger(__name__)


class Ticker:
    def __init__(self, tasks: trio.Nursery) -> None:
        self._tasks = tasks
        self._due: dict[Callable[[], None], None] = {}

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Call it within a tick, and once however often it is asked for."""
        if not self._due:
            self._tasks.start_soon(self._tick)
        self._due[callback] = None

    async def _tick(self) -> None:
        await trio.sleep(TICK_S)
        due, self._due = self._due, {}
        for callback in due:
            try:
                callback()
            except Exception:
                log.exception("An error in the server")
