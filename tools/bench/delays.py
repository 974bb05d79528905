"""Checks what a player got against what the model wrote, and finds how long each token took."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise

from mineclawd_net.markup.minedown import MineDownStream, to_minedown
from tools.bench.answers import Order, tokens
from tools.bench.relay import Broken, Player


def percentile(values: Iterable[float], percent: int) -> float:
    ordered = sorted(values)
    return ordered[min(len(ordered) * percent // 100, len(ordered) - 1)]


def check_arrival(player: Player, order: Order) -> None:
    if player.error:
        raise Broken(f"a request failed: {player.error}")
    if b"".join(text for _, text in player.updates) != _shown(order.tokens):
        raise Broken("a player did not get the text that the model wrote")


def token_delays(player: Player, written: Sequence[float]) -> Iterator[float]:
    """A token that is held back until its Markdown closes counts as late by that much too."""
    totals = accumulate(len(text) for _, text in player.updates)
    arrivals = zip((at for at, _ in player.updates), totals, strict=True)
    arrived_at, total = next(arrivals)
    for written_at, needed in zip(written, _bytes_that_show(len(written)), strict=True):
        while total < needed:
            arrived_at, total = next(arrivals)
        yield arrived_at - written_at


def gaps(player: Player) -> Iterator[tuple[float, float]]:
    """The times of each two updates in a row."""
    return pairwise(at for at, _ in player.updates)


@cache
def _shown(count: int) -> bytes:
    return to_minedown("".join(tokens(count))).encode()


@cache
def _bytes_that_show(count: int) -> list[int]:
    """For each token, how much of the stream must have arrived for it to be seen."""
    stream = MineDownStream()
    sizes = [len(stream.feed(token).encode()) for token in tokens(count)]
    totals = accumulate(sizes)
    return [min(total + (size == 0), len(_shown(count))) for size, total in zip(sizes, totals, strict=True)]
