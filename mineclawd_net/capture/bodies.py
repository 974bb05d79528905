"""What a capture need not hold twice: the history in each request, and the opening of each streamed event."""

import re
from collections.abc import Callable, Iterable

from mineclawd_net.capture.lanes import Lane
from mineclawd_net.capture.masking import MODEL_TEXT, Mask
from mineclawd_net.capture.records import MAX_OPENING_BYTES, MAX_OPENINGS_IN_A_CHUNK, OPENING, Chunk, Request

MIN_BASE_BYTES = 4_096
"""A smaller request, as for a title, must not take the history's place."""
MAX_KEPT_BYTES = 32 * 1024 * 1024
CHUNKS_SEARCHED_FOR_AN_OPENING = 4
OPENING_END_BYTES = 12

# It stops short of the name of the event's text, by which the mask finds that text.
_OPENING = re.compile(
    rb'^data: \{[^\n]{32,%d}?\{(?="(?:content|text|role|parts)")' % (MAX_OPENING_BYTES - 8), re.M
)


class Abridger:
    """For one response. Most of an event is the same ids and names as in the one before."""

    def __init__(self, mask: Mask, is_compressed: bool) -> None:
        self._mask = mask
        self._opening = b""
        self._likeness = _OPENING
        self._searches_left = 0 if is_compressed else CHUNKS_SEARCHED_FOR_AN_OPENING

    def abridge(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            if self._searches_left:
                self._search(chunk)
            if not self._opening:
                continue
            if OPENING in chunk.data:
                self._opening = chunk.opening = b""
                continue
            # Splitting at its likeness and checking is four times as fast as a search for so long a string.
            pieces = self._likeness.split(chunk.data, MAX_OPENINGS_IN_A_CHUNK)
            if self._opening.join(pieces) == chunk.data:
                chunk.data = OPENING.join(pieces)

    def _search(self, chunk: Chunk) -> None:
        self._searches_left -= 1
        found = _OPENING.search(chunk.data)
        if found and not self._mask.finds(found[0]) and not MODEL_TEXT.search(found[0]):
            self._opening = chunk.opening = found[0]
            middle, end = found[0][len(b"data: ") : -OPENING_END_BYTES], found[0][-OPENING_END_BYTES:]
            self._likeness = re.compile(b"data: .{%d}%b" % (len(middle), re.escape(end)), re.DOTALL)
            self._searches_left = 0


class Shortener:
    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._latest: dict[Lane, tuple[int, bytes]] = {}
        self._kept_bytes = 0

    def shorten(self, request: Request) -> None:
        body, lane = request.body, (request.game, request.player)
        if len(body) < MIN_BASE_BYTES:
            return
        # Another player's request at least has the same instructions and tools.
        like, base = self._latest.get(lane) or next(reversed(self._latest.values()), (0, b""))
        view, most = memoryview(base), min(len(base), len(body))
        head = _longest(most, lambda low, high: body.startswith(view[low:high], low))
        tail = _longest(
            most - head,
            lambda low, high: body.startswith(view[len(base) - high : len(base) - low], len(body) - high),
        )
        # A secret could lie across either cut, so a body with one stays whole, to be masked.
        margin = len(next(iter(self._mask.forms), b""))
        end = len(body) - tail
        if self._mask.finds(body[max(head - margin, 0) : end + margin]):
            return
        request.body, request.like, request.head, request.tail = body[head:end], like, head, tail

        self._kept_bytes += len(body) - len(self._latest.pop(lane, (0, b""))[1])
        self._latest[lane] = request.id, body
        while self._kept_bytes > MAX_KEPT_BYTES:
            self._kept_bytes -= len(self._latest.pop(next(iter(self._latest)))[1])


def whole_body(request: Request, base: bytes) -> bytes:
    return base[: request.head] + request.body + base[len(base) - request.tail :]


def _longest(most: int, agree: Callable[[int, int], bool]) -> int:
    """How far two strings agree, found with a few large comparisons."""
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if agree(low, middle) else (low, middle - 1)
    return low
