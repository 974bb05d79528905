"""`mineclawd-net conformance`: tests a server or a relay against the protocol's numbered rules."""

import argparse
import signal
import sys
import time
from pathlib import Path

import trio

from mineclawd_net.conformance.case import Outcome, Verdict
from mineclawd_net.conformance.cases import RELAY_CASES, SERVER_CASES
from mineclawd_net.conformance.program import GAME_DIR, quoted
from mineclawd_net.conformance.report import describe, junit, summary
from mineclawd_net.conformance.runner import Run, select
from mineclawd_net.errors import UsageError
from mineclawd_net.tasks import background

START_WITHIN_S = 15
COPIES = 3
MAX_COPIES = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("end", choices=("server", "relay"), help="which end the program is")
    parser.add_argument(
        "--command",
        metavar="CMD",
        help=f"a shell command that runs it, with {GAME_DIR} where its folder goes (default: our server)",
    )
    parser.add_argument("--list", action="store_true", help="show the cases and their rules, and run none")
    for flag, verb in (("--only", "run only"), ("--skip", "leave out")):
        parser.add_argument(
            flag,
            nargs="+",
            action="extend",
            default=[],
            metavar="PATTERN",
            help=f"{verb} these: rules (F3), cases (L2/silence) or globs ('H*')",
        )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the outcomes as JUnit XML")
    parser.add_argument(
        "--start-timeout",
        type=float,
        default=START_WITHIN_S,
        metavar="SECONDS",
        help="how long the program may take to come up (default: %(default)s)",
    )
    parser.add_argument(
        "--copies",
        type=int,
        default=COPIES,
        metavar="N",
        help="how many copies of a relay run side by side (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    is_server = arguments.end == "server"
    cases = select(SERVER_CASES if is_server else RELAY_CASES, arguments.only, arguments.skip)
    if arguments.list:
        width = max(len(case.name) for case in cases)
        print("\n".join(f"{case.name:{width}}  {' '.join(case.rules)}" for case in cases))
        return 0
    if not is_server and not arguments.command:
        raise UsageError(f"Say how to start the relay, as in --command 'java -jar host.jar {GAME_DIR}'.")
    if not (1 <= arguments.copies <= MAX_COPIES and arguments.start_timeout > 0):
        raise UsageError(f"--copies must be 1 to {MAX_COPIES}, and --start-timeout over 0.")
    # Now, so that a bad path costs no run, and no older report outlives a run that is broken off.
    _write(arguments.junit, b"")
    ours = f"{quoted(sys.executable)} -m mineclawd_net serve --game-dir {GAME_DIR} --port 0"
    tests = Run(cases, arguments.command or ours, arguments.start_timeout, lambda each: _say(describe(each)))
    began = time.monotonic()
    outcomes = trio.run(_until_interrupted, tests, is_server, arguments.copies)
    if outcomes is None:
        raise KeyboardInterrupt
    seconds = time.monotonic() - began
    _say(f"\n{summary(outcomes, seconds)}")
    _write(arguments.junit, junit(f"conformance.{arguments.end}", outcomes, seconds))
    return int(any(outcome.verdict == Verdict.FAILED for outcome in outcomes))


async def _until_interrupted(tests: Run, is_server: bool, copies: int) -> list[Outcome] | None:
    """The program has a process group of its own, so a signal to the runner must be made to end it."""
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with background() as tasks:

            async def cancel_on_signal() -> None:
                await anext(signals)
                tasks.cancel_scope.cancel()

            tasks.start_soon(cancel_on_signal)
            return await (tests.against_server() if is_server else tests.against_relay(copies))
    return None


def _say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader has had enough, but the exit code and the report still need the whole run.
        sys.stdout = None


def _write(report: Path | None, content: bytes) -> None:
    if report:
        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_bytes(content)
        except OSError as error:
            raise UsageError(f"Cannot write {report}: {error.strerror}.") from None
