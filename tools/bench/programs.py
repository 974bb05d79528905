"""What runs beside the server: recording, `replay`, `decode`, `--help` and the Java library."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mineclawd_net.wire.bridge import Call, Command, Join, Result
from mineclawd_net.wire.channels import ClientReady, Event, StreamEvent
from tests.capture import pcaps
from tools.bench import samples
from tools.bench.answers import Order, tokens
from tools.bench.figures import Figure, Plan, at_most
from tools.bench.load import BURST_TOKENS, ROUNDS_A_REQUEST, STREAMS, cpu_to_serve, orders_like, paced_order
from tools.bench.relay import Broken, player_id
from tools.bench.stage import CHECKOUT, PROGRAM, output_of, seconds_to_run
from tools.bench.wide import SIZES

PCAP_REQUESTS = 500
UPDATES_A_REQUEST = 200
RECORDING_PAIRS = {"paced streams": 8, "tool rounds": 20, "a burst": 12}
"""One run can differ from the next by more than recording costs, and a short one most of all."""
LITTLE_MORE = at_most(1.15, 1.15)


def recording(plan: Plan) -> Iterator[Figure]:
    for size, share in SIZES.items():
        orders = orders_like(plan.scaled(int(STREAMS * share)), paced_order(plan))
        with TemporaryDirectory() as folder:
            capture = str(Path(folder, "run.capture"))
            cpu_to_serve(orders, "--capture", capture)
            for verb in ("replay", "decode"):
                took = seconds_to_run(*PROGRAM, verb, capture)
                yield Figure(f"`{verb}` of a capture", took * 1e3, "ms", column=f"Time, {size}")
    rounds = orders_like(plan.scaled(10), Order(0, tokens=20, rounds=plan.scaled(ROUNDS_A_REQUEST)))
    burst = orders_like(plan.scaled(STREAMS), Order(0, plan.scaled(BURST_TOKENS)))
    for name, load in (("paced streams", orders), ("tool rounds", rounds), ("a burst", burst)):
        plain = recorded = 0.0
        for _ in range(plan.scaled(RECORDING_PAIRS[name])):
            plain += cpu_to_serve(load)[0]
            with TemporaryDirectory() as folder:
                recorded += cpu_to_serve(load, "--capture", str(Path(folder, "run.capture")))[0]
        yield Figure(f"CPU while recording {name}: times the usual", recorded / plain, "x", LITTLE_MORE)


def decode(plan: Plan) -> Iterator[Figure]:
    """tshark runs our dissector, and also none at all, when it shows only TCP."""
    dissector = f"lua_script:{CHECKOUT / 'tools' / 'wireshark' / 'mineclawd.lua'}"
    programs = {"`decode` of a pcap": [*PROGRAM, "decode"], "`decode --json`": [*PROGRAM, "decode", "--json"]}
    if _has("tshark"):
        programs["tshark with our dissector"] = ["tshark", "-n", "-X", dissector, "-r"]
        programs["tshark with our dissector, JSON"] = [
            "tshark",
            "-n",
            "-X",
            dissector,
            "-T",
            "ek",
            "-j",
            "mineclawd",
            "-r",
        ]
        programs["tshark, TCP only"] = ["tshark", "-n", "-r"]
    for size, share in SIZES.items():
        with TemporaryDirectory() as folder:
            path = Path(folder, "bridge.pcap")
            talk = [*pcaps.HANDSHAKE, *_requests(plan.scaled(int(PCAP_REQUESTS * share)))]
            path.write_bytes(pcaps.pcap(pcaps.Tcp(ports=(40_000, 25_590)).whole(talk)))
            if output_of([*PROGRAM, "decode", "--json", str(path)]).count(b"\n") != len(talk):
                raise Broken("decode did not show every packet")
            for name, command in programs.items():
                yield Figure(name, seconds_to_run(*command, str(path)) * 1e3, "ms", column=f"Time, {size}")


def _requests(count: int) -> Iterator[tuple[bool, object, object]]:
    """Whether the server sends it, the message and its player."""
    for number in range(count):
        player, request = player_id(number), str(player_id(count + number))
        for message in (Join(f"Player{number}"), ClientReady(True), Command(4, "", "mclawd build a tower")):
            yield False, message, player
        yield (
            True,
            StreamEvent(request, Event.START, '{"sessionId":"1a2b","request":"build a tower"}'),
            player,
        )
        yield True, Call(number, 30_000, 2, "run_command", (samples.command(number),)), player
        yield False, Result(number, 0, 32, ("Successfully filled 32 block(s)",)), player
        yield from (
            (True, StreamEvent(request, Event.DELTA, text), player) for text in tokens(UPDATES_A_REQUEST)
        )
        yield True, StreamEvent(request, Event.DONE), player


def usage(plan: Plan) -> Iterator[Figure]:
    yield Figure("Python, doing nothing", seconds_to_run(sys.executable, "-c", "") * 1e3, "ms")
    for words in (["--help"], ["serve", "--help"], ["decode", "--help"]):
        yield Figure(f"`mineclawd-net {' '.join(words)}`", seconds_to_run(*PROGRAM, *words) * 1e3, "ms")


def java(plan: Plan) -> Iterator[Figure]:
    if _has("javac"):
        with TemporaryDirectory() as folder:
            output_of(["java", "tools/relay/Build.java", folder])
            jar = str(Path(folder, "mineclawd-relay-test.jar"))
            lines = output_of(["java", "-cp", jar, "mineclawd.relay.Benchmark"]).decode().splitlines()
        for name, nanoseconds, _ in (line.rsplit(maxsplit=2) for line in lines if line.endswith(" ns")):
            yield Figure(f"Game thread: {name}", int("".join(filter(str.isdigit, nanoseconds))), "ns")


def _has(program: str) -> bool:
    if not (found := shutil.which(program)):
        print(f"{program} is not installed, so its rows are left out.", file=sys.stderr)
    return bool(found)


RUNS = (recording, decode, usage, java)
