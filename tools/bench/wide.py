"""Every other feature, on large input and on a tenth of it, while other players' streams run."""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial

from mineclawd_net.llm.pacing import TICK_S
from tools.bench import samples
from tools.bench.answers import Order
from tools.bench.delays import check_arrival, gaps
from tools.bench.figures import Figure, Plan
from tools.bench.load import RATE, STREAMS, orders_like, typing
from tools.bench.relay import Broken, Player, Relay, player_id
from tools.bench.stage import LOOPBACK, open_stage

SIZES = {"a tenth": 0.1, "full": 1}
SESSIONS = 1_000
SESSION_MEGABYTES = 10
ASSETS = 1_000
AUDIT_ENTRIES = 100_000
PAGE_BYTES = 10_000_000

_OVERLAY_LINES = (
    "sessions",
    "history",
    "assets",
    "config",
    "persona yuki",
    "sessions resume 0001",
    "sessions new",
)
_CHAT_LINES = (
    "sessions",
    "history",
    "assets",
    "assets give lamp-1",
    "assets remove-record lamp-1",
    "audit 200",
    "usage",
    "status",
    "help",
    "config list",
    "config model gpt-5.1",
    "undo",
    "sessions repair",
    "sessions remove 0001",
)
_COMPLETED_LINES = ("s", "sessions resume 0", "assets give l")


class Stopwatch:
    """Times one action after another, and how long each keeps any other stream waiting."""

    def __init__(self, relay: Relay, size: str, streams: int) -> None:
        self._relay = relay
        self._size = size
        self._watchers = relay.join(streams)
        orders = orders_like(streams, Order(1_000, 20_000, RATE, plain=1))
        relay.run(
            lambda: all(len(each.updates) > 5 for each in self._watchers), typing(self._watchers, orders)
        )

    def time(self, name: str, action: Callable[[], float]) -> Iterator[Figure]:
        """`action` returns the time at which it was over."""
        for watcher in self._watchers:
            del watcher.updates[:-1]
        started_at = time.monotonic()
        took = action() - started_at
        self._relay.idle(3 * TICK_S)
        now = time.monotonic()
        silences = [end - start for each in self._watchers for start, end in gaps(each)]
        longest = max(silences + [now - each.updates[-1][0] for each in self._watchers])
        yield Figure(name, took * 1e3, "ms", column=f"Time, {self._size}")
        yield Figure(name, max(longest - TICK_S, 0) * 1e3, "ms", column=f"Stall, {self._size}")


def _command(relay: Relay, player: Player, line: str) -> float:
    relay.type(player, f"mineclawd {line}")
    relay.run(lambda: not relay.unanswered)
    return player.answered_at


def _completion(relay: Relay, player: Player, line: str) -> float:
    relay.complete(player, f"mineclawd {line}")
    relay.run(lambda: not relay.unanswered)
    return player.answered_at


def _request(relay: Relay, player: Player, order: Order) -> float:
    player.updates.clear()
    finished = relay.finished
    relay.run(lambda: relay.finished > finished, typing([player], [order]))
    check_arrival(player, order)
    return player.done_at


def commands(plan: Plan) -> Iterator[Figure]:
    """One player has the overlay and one only chat. Each has all the sessions, with the long one active."""
    for size, share in SIZES.items():
        part = plan._replace(scale=plan.scale * share)
        sessions = part.scaled(SESSIONS)
        with open_stage() as stage:
            first, second = player_id(0), player_id(1)
            for number in range(sessions):
                samples.write_session(stage.root, first, number, 12)
            samples.write_session(
                stage.root, first, sessions, part.scaled(SESSION_MEGABYTES * samples.MESSAGES_A_MEGABYTE)
            )
            folder = stage.root / "mineclawd" / "sessions"
            shutil.copytree(folder / str(first), folder / str(second))
            for owner in (first, second):
                samples.write_assets(stage.root, owner, part.scaled(ASSETS))
            samples.write_audit_log(stage.root, second, part.scaled(AUDIT_ENTRIES))
            with stage.serve() as server:
                relay = server.relay
                [overlay], [chat] = relay.join(1), relay.join(1, overlay=False)
                watch = Stopwatch(relay, size, plan.scaled(STREAMS))
                yield from watch.time("Nothing", time.monotonic)
                yield from watch.time(
                    "First `usage`: reads the long session", partial(_command, relay, chat, "usage")
                )
                yield from watch.time(
                    "First `sessions`: reads them all", partial(_command, relay, chat, "sessions")
                )
                _command(relay, overlay, "sessions")
                for number, name in enumerate(("First prompt: makes a summary", "Next prompt")):
                    yield from watch.time(name, partial(_request, relay, overlay, Order(number)))
                yield from watch.time(
                    "Prompt with a tool call", partial(_request, relay, overlay, Order(2, rounds=1))
                )
                relay.type(overlay, f"mclawd {Order(3, 20_000, RATE).prompt}")
                relay.idle(5 * TICK_S)
                for line in ("sessions", "stop"):
                    yield from watch.time(
                        f"`{line}` during a request", partial(_command, relay, overlay, line)
                    )
                for line in _OVERLAY_LINES:
                    yield from watch.time(f"`{line}`, overlay", partial(_command, relay, overlay, line))
                for line in _COMPLETED_LINES:
                    yield from watch.time(f"Tab after `{line}`", partial(_completion, relay, chat, line))
                for line in _CHAT_LINES:
                    yield from watch.time(f"`{line}`", partial(_command, relay, chat, line))


def page(plan: Plan) -> Iterator[Figure]:
    for size, share in SIZES.items():
        order = Order(0, rounds=1, page_bytes=max(plan.scaled(int(PAGE_BYTES * share)), 1_000))
        with open_stage() as stage, stage.serve(fetchPrivateHosts=[LOOPBACK]) as server:
            [player] = server.relay.join(1)
            watch = Stopwatch(server.relay, size, plan.scaled(STREAMS))
            yield from watch.time(
                "Prompt that fetches a page", partial(_request, server.relay, player, order)
            )
            if not any(
                b"Eight iron nuggets" in path.read_bytes()
                for path in stage.root.glob("mineclawd/sessions/*/*.json")
            ):
                raise Broken("the model was not given the page")


RUNS = (commands, page)
