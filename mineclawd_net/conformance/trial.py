"""What the connections of a running case share: its framing, its evidence, and one way to wait."""

from collections import deque
from collections.abc import Awaitable, Callable

import trio

from mineclawd_net.conformance.case import Broken, Framing

ANSWER_WITHIN_S = 5
LOOK_AGAIN_AFTER_S = 0.05
MAX_EVIDENCE_LINES = 16


class Trial:
    def __init__(self) -> None:
        self.framing = Framing.WHOLE
        self.evidence: deque[str] = deque(maxlen=MAX_EVIDENCE_LINES)
        self.broken: Broken | None = None
        """Set by a reader task, and raised by the next wait."""
        self.flushes: list[Callable[[], Awaitable[None]]] = []
        """Frames are queued, and go out when the case waits. That is what lets them be merged."""
        self._news = trio.Event()

    def begin(self, framing: Framing) -> None:
        self.framing, self.broken = framing, None
        self.evidence.clear()

    def wake(self) -> None:
        self._news.set()

    async def flush(self) -> None:
        for flush in tuple(self.flushes):
            await flush()

    async def wait[Found](self, look: Callable[[], Found | None], seconds: float) -> Found | None:
        """The first true value that `look` gives, or None if the time runs out."""
        deadline = trio.current_time() + seconds
        while True:
            self._news = trio.Event()
            await self.flush()
            if self.broken:
                raise self.broken
            if (found := look()) or trio.current_time() >= deadline:
                return found or None
            with trio.move_on_after(LOOK_AGAIN_AFTER_S):
                await self._news.wait()

    async def until[Found](
        self, look: Callable[[], Found | None], what: str, rule: str = "", seconds: float = ANSWER_WITHIN_S
    ) -> Found:
        found = await self.wait(look, seconds)
        if found is None:
            raise Broken(f"Expected {what} within {seconds:.0f} s.", rule)
        return found

    async def pause(self, seconds: float) -> None:
        """Give something that must not happen the time to happen."""
        await self.wait(lambda: None, seconds)
