"""Picks cases and runs them, with those that wait for timers side by side with the rest."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

import trio

from mineclawd_net.conformance.case import Case, Outcome, Pace, Verdict
from mineclawd_net.conformance.program import ProgramFailed
from mineclawd_net.conformance.relay_stage import open_relay_stage
from mineclawd_net.conformance.server_stage import ServerStage, open_server
from mineclawd_net.conformance.stage import Stage
from mineclawd_net.errors import UsageError
from mineclawd_net.tasks import background

PROGRAM = "program"
"""The name of the outcome that says that the program died or never came up."""
MAX_FAILED_HANDSHAKES = 3
"""In a row. The run then ends, rather than wait in vain in each of its cases."""

_HANDSHAKE_RULES = ("D1", "H1", "H2", "H3")


def select(cases: Sequence[Case], only: Sequence[str], skip: Sequence[str]) -> list[Case]:
    """A pattern is a rule's number, a case's name with or without its framing, or a glob for either."""

    def matches(case: Case, pattern: str) -> bool:
        names = (*case.rules, case.name, case.name.removesuffix(f"/{case.framing}"))
        return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)

    for pattern in (*only, *skip):
        if not any(matches(case, pattern) for case in cases):
            raise UsageError(f"No case matches {pattern!r}: see --list.")
    chosen = [
        case
        for case in cases
        if any(matches(case, pattern) for pattern in only or ["*"])
        and not any(matches(case, pattern) for pattern in skip)
    ]
    if not chosen:
        raise UsageError("--skip leaves no case to run.")
    return sorted(chosen, key=lambda case: list(Pace).index(case.pace))


class Run:
    """One run of some cases against one command. `tell` hears of each outcome as it comes."""

    def __init__(
        self, cases: Sequence[Case], command: str, start_within_s: float, tell: Callable[[Outcome], None]
    ) -> None:
        self._cases = cases
        self._command = command
        self._start_within_s = start_within_s
        self._tell = tell
        self._outcomes: dict[str, Outcome] = {}
        self._running: list[str] = []

    async def against_server(self) -> list[Outcome]:
        return await self._collect(self._test_server)

    async def against_relay(self, copies: int) -> list[Outcome]:
        """A relay has one link, so each case that runs beside another needs a copy of the program."""
        return await self._collect(lambda: self._test_relays(copies))

    async def _test_server(self) -> None:
        async with open_server(self._command, self._start_within_s) as server, background() as tasks:
            main = ServerStage(server, tasks)
            await self._work(main, self._paced(Pace.ALONE))
            async with trio.open_nursery() as lanes:
                for case in self._paced(Pace.SLOW):
                    lanes.start_soon(self._work, ServerStage(server, tasks, is_aside=True), [case])
                lanes.start_soon(self._work, main, self._paced(Pace.QUICK))

    async def _test_relays(self, copies: int) -> None:
        async def lane(waiting: Iterator[Case]) -> None:
            async with open_relay_stage(self._command, self._start_within_s) as stage:
                await self._work(stage, waiting)

        waiting = iter(self._cases)
        async with trio.open_nursery() as lanes:
            for _ in range(copies):
                lanes.start_soon(lane, waiting)

    def _paced(self, pace: Pace) -> list[Case]:
        return [case for case in self._cases if case.pace == pace]

    async def _work(self, stage: Stage, cases: Iterable[Case]) -> None:
        failed_handshakes = 0
        try:
            for case in cases:
                self._running.append(case.name)
                self._note(outcome := await stage.run(case))
                self._running.remove(case.name)
                failed_handshakes = failed_handshakes + 1 if outcome.rule in _HANDSHAKE_RULES else 0
                if failed_handshakes == MAX_FAILED_HANDSHAKES:
                    raise stage.program.failed("cannot make a handshake, which every case needs")
        finally:
            await stage.hang_up()

    async def _collect(self, test: Callable[[], Awaitable[None]]) -> list[Outcome]:
        failures: list[ProgramFailed] = []
        try:
            await test()
        except* ProgramFailed as group:
            failures = list(_leaves(group))
        if failures:
            during = f" Under way: {', '.join(self._running)}." if self._running else ""
            self._note(Outcome(PROGRAM, Verdict.FAILED, 0, f"{failures[0]}{during}", "", failures[0].output))
        for case in self._cases:
            self._outcomes.setdefault(
                case.name, Outcome(case.name, Verdict.NOT_RUN, 0, "The program failed.")
            )
        return list(self._outcomes.values())

    def _note(self, outcome: Outcome) -> None:
        self._outcomes[outcome.name] = outcome
        self._tell(outcome)


def _leaves(group: ExceptionGroup[ProgramFailed]) -> Iterator[ProgramFailed]:
    for error in group.exceptions:
        yield from _leaves(error) if isinstance(error, ExceptionGroup) else [error]
