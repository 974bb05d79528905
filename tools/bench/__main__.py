"""Measures the server and its peers on loopback, and prints the figures beside their targets. Linux only."""

import argparse
import os
import platform
import resource
import sys
from pathlib import Path

from tools.bench import load, programs, wide
from tools.bench.figures import Figure, Plan, tables
from tools.bench.gigabyte import gigabyte
from tools.bench.relay import Broken
from tools.bench.stage import output_of

PARTS = {"load": load.RUNS, "wide": (*wide.RUNS, *programs.RUNS)}
RUNS = {run.__name__.replace("_", "-"): run for runs in (*PARTS.values(), [gigabyte]) for run in runs}
_PEER_VERSIONS = """
from importlib.metadata import version
print(f"openai {version('openai')}, openai-agents {version('openai-agents')}")
"""


def main() -> int:
    arguments = _parser().parse_args()
    chosen = [run for name in arguments.rows or PARTS for run in PARTS.get(name) or [RUNS[name]]]
    plan = Plan(None if arguments.no_peers else arguments.peer_python, arguments.scale)
    # A thousand streams need more sockets than the usual soft limit. Child processes inherit this.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        peers = (
            output_of([plan.peer_python, "-c", _PEER_VERSIONS]).decode() if plan.peer_python else "no peers"
        )
    except Broken, OSError:
        print(
            "The peers are missing: pip install -e '.[bench]', or give --peer-python or --no-peers.",
            file=sys.stderr,
        )
        return 2
    load_before = os.getloadavg()[0]
    figures: list[Figure] = []
    failures = []
    for run in chosen:
        try:
            for number in range(1, arguments.runs + 1):
                print(f"{run.__name__}, run {number} of {arguments.runs}", file=sys.stderr)
                figures += list(run(plan))
        except Broken as error:
            failures.append(f"FAILED {run.__name__}: {error}")
    print(*tables(figures), *failures, sep="\n\n")
    print(f"\n{_hardware()}; {peers.strip()}.")
    print(f"Runs: {arguments.runs}. Scale: {plan.scale:g}. Load average at the start: {load_before:.1f}.")
    return 1 if failures else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        type=_row,
        metavar="ROW",
        help=f"any of {', '.join([*PARTS, *RUNS])} (default: all but gigabyte)",
    )
    add("--runs", type=int, default=3, choices=range(1, 10), metavar="N", help="default: %(default)s")
    add("--scale", type=float, default=1, help="below 1, shrinks every size, to try the harness")
    add("--peer-python", default=sys.executable, metavar="PATH", help="a Python that has the peers")
    add("--no-peers", action="store_true", help="measure our side only")
    return parser


def _row(name: str) -> str:
    if name not in PARTS and name not in RUNS:
        raise argparse.ArgumentTypeError(f"there is no row {name}")
    return name


def _hardware() -> str:
    described = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t: ")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {described or platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )


if __name__ == "__main__":
    sys.exit(main())
