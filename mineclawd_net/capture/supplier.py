"""Stands in for the clock, chance, the web and RCON during a replay. Nothing here reaches a real service."""

import bisect
import itertools
import math
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx
import msgspec
import trio

from mineclawd_net import ambient
from mineclawd_net.capture import lanes, records
from mineclawd_net.capture.lanes import Lane
from mineclawd_net.capture.recorder import public_url
from mineclawd_net.capture.recording import Recording
from mineclawd_net.errors import UserError

SAME_WORK_WITHIN_S = 5
"""Recorded work that is further off is not the work at hand: another version may do more, or less."""
CANCELLED_WITHIN_S = 0.25
INSTANT_S = 0.0001

type _Part = records.Response | records.Chunk | records.Ended


class _Answer(httpx.AsyncByteStream):
    """A response, whose parts come when the replay has reached them."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.due: deque[float] = deque()
        """When each part that is yet to be read was read."""
        self.deliver, self._parts = trio.open_memory_channel[_Part](math.inf)
        self._now = now

    async def next_part(self) -> _Part:
        try:
            part = await self._parts.receive()
        except trio.Cancelled:
            # A read that had already returned when its task was cancelled was still used.
            if not self.due or self.due[0] > self._now() + CANCELLED_WITHIN_S:
                raise
            with trio.move_on_after(CANCELLED_WITHIN_S + 1e-3, shield=True) as waiting:
                part = await self._parts.receive()
            if waiting.cancelled_caught:
                raise
        if self.due:
            self.due.popleft()
        if isinstance(part, records.Ended) and part.how != records.COMPLETE:
            if part.how == records.ABANDONED:
                await trio.sleep_forever()
            kind = getattr(httpx, part.how, None)
            is_known = isinstance(kind, type) and issubclass(kind, httpx.TransportError)
            raise (kind if kind and is_known else httpx.TransportError)(part.message)
        return part

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(part := await self.next_part(), records.Chunk):
            yield part.data


class Supplier(ambient.Ambient):
    """What the server asks of the world is added to `asked`, in the form of a recording."""

    def __init__(self, recording: Recording, now: Callable[[], float], asked: list[records.Record]) -> None:
        self.processes = 0
        self._now = now
        self._asked = asked
        self._start_ms = recording.header.started_ms
        self._fresh = itertools.count(1)
        self._drawn: defaultdict[tuple[Lane, int], deque[str]] = defaultdict(deque)
        self._requests: defaultdict[tuple[Lane, str, str], deque[int]] = defaultdict(deque)
        self._answers: defaultdict[int, _Answer] = defaultdict(lambda: _Answer(now))
        self._work: defaultdict[tuple[Lane, str], deque[records.Worked]] = defaultdict(deque)
        self._gates: dict[int, trio.Event] = {}
        self._not_before: dict[int, float] = {}
        work = []
        finished: defaultdict[Lane, list[records.Worked]] = defaultdict(list)
        for record in recording.records:
            if isinstance(record, records.Drawn):
                self._drawn[(record.game, record.player), len(record.value)].append(record.value)
            elif isinstance(record, records.Request):
                self._requests[(record.game, record.player), record.method, record.url].append(record.id)
            elif isinstance(record, records.Response | records.Chunk | records.Ended):
                if not isinstance(record, records.Ended) or record.how != records.ABANDONED:
                    self._answers[record.id].due.append(record.t)
            elif isinstance(record, records.Worked):
                self._gates[id(record)] = trio.Event()
                work.append(record)
                # Work cannot be due while all of an earlier piece for the same player still lies ahead.
                earlier = finished[record.game, record.player]
                place = bisect.bisect(earlier, record.started, key=lambda each: each.t)
                self._not_before[id(record)] = earlier[place - 1].started if place else 0
                if record.t - record.started > INSTANT_S:
                    earlier.append(record)
        for record in sorted(work, key=lambda each: each.started):
            self._work[(record.game, record.player), record.name].append(record)

    def deliver(self, record: _Part | records.Worked | records.Clock) -> None:
        if isinstance(record, records.Clock):
            self._start_ms = record.now_ms - round(record.t * 1000)
        elif isinstance(record, records.Worked):
            self._gates.pop(id(record)).set()
        else:
            self._answers[record.id].deliver.send_nowait(record)

    def hold_nothing_back(self) -> None:
        while self._gates:
            self._gates.popitem()[1].set()

    def now_ms(self) -> int:
        return self._start_ms + round(self._now() * 1000)

    def random_hex(self, digits: int) -> str:
        drawn = self._drawn[lanes.current.get(), digits]
        return drawn.popleft() if drawn else f"{next(self._fresh):0{digits}x}"[-digits:]

    async def exchange(self, transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
        game, player = lane = lanes.current.get()
        method, url = request.method, public_url(request.url)
        self._asked.append(
            records.Request(self._now(), 0, method, url, request.content, game=game, player=player)
        )
        if not (recorded := self._requests[lane, method, url]):
            await trio.sleep_forever()
        answer = self._answers[recorded.popleft()]
        if not isinstance(head := await answer.next_part(), records.Response):
            raise httpx.TransportError("the capture has no response to this request")
        headers = {name.encode(): value.encode() for name, value in head.headers.items()}
        return httpx.Response(head.status, headers=headers, stream=answer)

    async def wait_for[T](
        self, name: str, work: Callable[[], Awaitable[T]], result: type[T] | None = None, question: str = ""
    ) -> T:
        game, player = lane = lanes.current.get()
        if question:
            self._asked.append(
                records.Worked(self._now(), self._now(), name, question, game=game, player=player)
            )
        recorded = self._match(self._work[lane, name], is_needed=bool(result))
        # Work that was finished then is finished now, whatever is cancelled while it waits for its moment.
        with trio.CancelScope(shield=bool(recorded and not recorded.cancelled)):
            if id(recorded) in self._gates:
                await self._gates[id(recorded)].wait()
            if result:
                await trio.lowlevel.checkpoint()
                return _result_of(recorded, result)
            self.processes += name == ambient.PROCESS
            try:
                return await work()
            finally:
                self.processes -= name == ambient.PROCESS
        raise AssertionError("unreachable: the scope is never cancelled")

    def _match(self, candidates: deque[records.Worked], is_needed: bool) -> records.Worked | None:
        while candidates and not is_needed and candidates[0].t < self._now() - SAME_WORK_WITHIN_S:
            candidates.popleft()
        if not candidates:
            return None
        due = max(self._not_before[id(candidates[0])], candidates[0].started - SAME_WORK_WITHIN_S)
        return candidates.popleft() if is_needed or due <= self._now() else None


def _result_of[T](recorded: records.Worked | None, kind: type[T]) -> T:
    if recorded and recorded.error:
        raise UserError(recorded.error)
    try:
        return msgspec.json.decode(recorded.result if recorded else "", type=kind)
    except msgspec.DecodeError:
        raise UserError("The capture does not hold the answer to this.") from None
