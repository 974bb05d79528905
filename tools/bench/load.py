"""The server under load, beside the peers. Each function is one run, and yields its figures."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

from tools.bench import samples
from tools.bench.answers import Order, tokens
from tools.bench.delays import check_arrival, gaps, percentile, token_delays
from tools.bench.figures import Figure, Plan, at_least, at_most
from tools.bench.relay import Broken, Player, player_id
from tools.bench.stage import Server, open_stage

RATE = 50
STREAMS = 100
ANSWER_TOKENS = 500
BURST_TOKENS = 2_000
THINK_MS = 200
HISTORY_MESSAGES = 400
ROUNDS_A_REQUEST = 20
PROBES = 200
PROBE_EVERY_S = 0.037
"""No divisor of a tick, so that the probes meet every moment of one."""
STOPS_A_WAVE = 20
SETTLE_S = 1.5
STARTS = 11
WARM_UP = Order(-1, tokens=300)


def orders_like(count: int, like: Order) -> list[Order]:
    return [like._replace(id=like.id + number) for number in range(count)]


def typing(
    players: Sequence[Player], orders: Sequence[Order], start_s: float = 0, every_s: float = 0
) -> list[tuple[float, Player, str]]:
    return [
        (start_s + number * every_s, player, f"mclawd {order.prompt}")
        for number, (player, order) in enumerate(zip(players, orders, strict=True))
    ]


def _serve_at_once(server: Server, orders: Sequence[Order]) -> list[Player]:
    """A new player for each order. All type in the same instant, and all get every token."""
    relay = server.relay
    players = relay.join(len(orders))
    expected = relay.finished + len(orders)
    relay.run(lambda: relay.finished == expected, typing(players, orders))
    for player, order in zip(players, orders, strict=True):
        check_arrival(player, order)
    return players


def cpu_to_serve(
    orders: Sequence[Order], *flags: str, tls: bool = False, provider: str = "openai"
) -> tuple[float, list[Player]]:
    with open_stage(tls=tls) as stage, stage.serve(*flags, provider=provider) as server:
        _serve_at_once(server, [WARM_UP])
        before = server.cpu_s()
        players = _serve_at_once(server, orders)
        return server.cpu_s() - before, players


def _against_sdk(
    plan: Plan, name: str, like: Order, must: float, aim: float, *, tls: bool = False
) -> Iterator[Figure]:
    orders = orders_like(plan.scaled(STREAMS), like)
    count = like.tokens * len(orders)
    used, players = cpu_to_serve(orders, tls=tls)
    yield Figure(f"CPU a token, {name}", used / count * 1e6, "µs")
    if plan.peer_python:
        with open_stage(tls=tls) as stage:
            prompts, answer = [order.prompt for order in orders], "".join(tokens(like.tokens))
            theirs = stage.peer(
                plan.peer_python, "read", warm_up=WARM_UP.prompt, prompts=prompts, answer=answer
            )
        yield Figure(f"CPU a token, {name}: the openai SDK", theirs / count * 1e6, "µs")
        yield Figure(f"CPU a token, {name}: times less", theirs / used, "x", at_least(must, aim))
    if like.rate:
        between = median(end - start for player in players for start, end in gaps(player))
        yield Figure(f"Time between updates, {name}, median", between * 1e3, "ms", at_most(60, 55))


def paced_order(plan: Plan) -> Order:
    return Order(0, plan.scaled(ANSWER_TOKENS), RATE, THINK_MS)


def paced(plan: Plan) -> Iterator[Figure]:
    return _against_sdk(plan, "paced", paced_order(plan), 3, 5)


def tls(plan: Plan) -> Iterator[Figure]:
    return _against_sdk(plan, "over TLS", paced_order(plan), 2.5, 4, tls=True)


def burst(plan: Plan) -> Iterator[Figure]:
    return _against_sdk(plan, "in a burst", Order(0, plan.scaled(BURST_TOKENS)), 2.5, 10)


def vertex(plan: Plan) -> Iterator[Figure]:
    orders = orders_like(plan.scaled(STREAMS), paced_order(plan))
    used, usual = (cpu_to_serve(orders, provider=provider)[0] for provider in ("vertex-ai", "openai"))
    yield Figure("CPU a token, Vertex", used / sum(order.tokens for order in orders) * 1e6, "µs")
    yield Figure("CPU a token, Vertex: times our OpenAI figure", used / usual, "x", at_most(1.3, 1))


def request(plan: Plan) -> Iterator[Figure]:
    orders = orders_like(plan.scaled(5 * STREAMS), Order(0))
    used, _ = cpu_to_serve(orders)
    yield Figure(
        "CPU for a one-token request, with its new session and title", used / len(orders) * 1e3, "ms"
    )


def rounds(plan: Plan) -> Iterator[Figure]:
    """The first request warms up. Each has a session of its own, which it must first read from disk."""
    orders = orders_like(1 + plan.scaled(10), Order(0, tokens=20, rounds=plan.scaled(ROUNDS_A_REQUEST)))
    count = sum(order.rounds + 1 for order in orders[1:])
    with open_stage() as stage:
        for order in orders:
            samples.write_session(stage.root, player_id(order.id), 0, HISTORY_MESSAGES)
        with stage.serve() as server:
            _serve_at_once(server, orders[:1])
            before = server.cpu_s()
            for order in orders[1:]:
                _serve_at_once(server, [order])
            used = server.cpu_s() - before
        ours = stage.report().first_request
    yield Figure("CPU for a tool round", used / count * 1e3, "ms")
    if plan.peer_python:
        with open_stage() as stage:
            theirs = stage.peer(
                plan.peer_python,
                "rounds",
                request=ours,
                prompts=[order.prompt for order in orders],
                calls=sum(order.rounds for order in orders),
                result=samples.result_of(samples.command(0)),
            )
        yield Figure("CPU for a tool round: openai-agents", theirs / count * 1e3, "ms")
        yield Figure("CPU for a tool round: times less", theirs / used, "x", at_least(3, 6))


def first_token(plan: Plan) -> Iterator[Figure]:
    """New requests keep coming, 27 a second, while the streams run."""
    running = orders_like(plan.scaled(STREAMS), paced_order(plan))
    probes = orders_like(plan.scaled(PROBES), Order(len(running), 10, RATE, THINK_MS))
    with open_stage() as stage, stage.serve() as server:
        relay = server.relay
        _serve_at_once(server, [WARM_UP])
        others, players = relay.join(len(running)), relay.join(len(probes))
        lines = typing(others, running) + typing(players, probes, SETTLE_S * plan.scale, PROBE_EVERY_S)
        relay.run(lambda: relay.finished > len(lines), lines)
        written = stage.report().written
    for player, order in zip(others + players, running + probes, strict=True):
        check_arrival(player, order)
    delays = [
        player.updates[0][0] - written[order.id][0] for player, order in zip(players, probes, strict=True)
    ]
    yield Figure("Delay of the first token, median", median(delays) * 1e3, "ms")
    yield Figure("Delay of the first token, p99", percentile(delays, 99) * 1e3, "ms", at_most(10, 3))


def streams(plan: Plan) -> Iterator[Figure]:
    """All the prompts come at once, so the first streams run while the rest are being started."""
    # More streams take longer to start, and the first must still run when the last begins.
    for count, length in ((5 * STREAMS, ANSWER_TOKENS), (10 * STREAMS, 3 * ANSWER_TOKENS)):
        orders = orders_like(plan.scaled(count), paced_order(plan)._replace(tokens=plan.scaled(length)))
        with open_stage() as stage, stage.serve() as server:
            players = _serve_at_once(server, orders)
            server.cpu_s()
            megabytes, written = server.peak_megabytes(), stage.report().written
        if plan.scale == 1 and max(times[0] for times in written.values()) > min(
            times[-1] for times in written.values()
        ):
            raise Broken(f"the {count} streams never all ran at once")
        delays = [
            delay
            for player, order in zip(players, orders, strict=True)
            for delay in token_delays(player, written[order.id])
        ]
        is_required = count == 5 * STREAMS
        name = f"Delay of a token with {count:,} streams"
        yield Figure(f"{name}, median", median(delays) * 1e3, "ms")
        yield Figure(
            f"{name}, p99", percentile(delays, 99) * 1e3, "ms", at_most(250 if is_required else None, 250)
        )
        yield Figure(
            f"Peak memory with {count:,} streams", megabytes, "MB", at_most(150, 100) if is_required else None
        )


def _start_streams(server: Server, orders: Sequence[Order]) -> list[Player]:
    players = server.relay.join(len(orders))
    server.relay.run(lambda: all(player.updates for player in reversed(players)), typing(players, orders))
    return players


def stop(plan: Plan) -> Iterator[Figure]:
    """500 streams run throughout. 200 more come in waves, and are stopped one by one."""
    running, wave = plan.scaled(5 * STREAMS), plan.scaled(STOPS_A_WAVE)
    orders = orders_like(running + plan.scaled(PROBES), Order(0, 10_000, RATE))
    stopped: list[Player] = []
    with open_stage() as stage, stage.serve() as server:
        relay = server.relay
        _start_streams(server, orders[:running])
        for first in range(running, len(orders), wave):
            players = _start_streams(server, orders[first : first + wave])
            stopped.extend(players)
            lines = [
                ((wave + number) * PROBE_EVERY_S, player, "mineclawd stop")
                for number, player in enumerate(players)
            ]
            relay.run(lambda: relay.finished == len(stopped), lines)
    delays = [player.done_at - player.typed_at for player in stopped]
    yield Figure("Stop to DONE, median", median(delays) * 1e3, "ms")
    yield Figure("Stop to DONE, p99", percentile(delays, 99) * 1e3, "ms", at_most(100, 20))


def start(plan: Plan) -> Iterator[Figure]:
    """The two sides take turns. The first start of each only warms the system's cache."""
    ours, theirs = [], []
    with open_stage() as stage:
        for _ in range(1 + plan.scaled(STARTS)):
            with stage.serve() as server:
                server.cpu_s()
                megabytes = server.peak_megabytes()
            ours.append(server.start_s)
            if plan.peer_python:
                started_at = time.monotonic()
                theirs.append(stage.peer(plan.peer_python, "start") - started_at)
    yield Figure("Start to listening", median(ours[1:]) * 1e3, "ms")
    if theirs:
        yield Figure("Start: importing the openai SDK and making a client", median(theirs[1:]) * 1e3, "ms")
        yield Figure("Start: times faster", median(theirs[1:]) / median(ours[1:]), "x", at_least(2, 3))
    yield Figure("Memory, idle with a relay linked", megabytes, "MB", at_most(55, 40))


RUNS = (paced, tls, burst, vertex, request, rounds, first_token, streams, stop, start)
