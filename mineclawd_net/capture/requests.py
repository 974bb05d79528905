"""What a capture need not hold twice: the history that each request repeats."""

from collections.abc import Callable

from mineclawd_net.capture.lanes import Lane
from mineclawd_net.capture.masking import Mask
from mineclawd_net.capture.records import Request

MIN_BASE_BYTES = 4_096
"""A smaller request, as for a title, must not take the history's place."""
MAX_KEPT_BYTES = 32 * 1024 * 1024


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
