"""What a case is, how one is declared, and how it ends."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import Any

from msgspec import Struct


class Framing(StrEnum):
    """How the runner's frames are put into TCP segments."""

    WHOLE = "whole"
    CHOPPED = "chopped"
    MERGED = "merged"


class Pace(StrEnum):
    """When a case runs. The members are in the order in which their cases start."""

    ALONE = "alone"
    """It restarts the server, which no other case may be using."""
    SLOW = "slow"
    """It waits for a timer, side by side with the rest."""
    QUICK = "quick"


class Case(Struct, frozen=True):
    name: str
    rules: tuple[str, ...]
    """A failure breaks the first of them, unless it names another."""
    steps: Callable[[Any], Awaitable[None]]
    framing: Framing
    pace: Pace


class Cases(list[Case]):
    def add[Steps: Callable[[Any], Awaitable[None]]](
        self, *rules: str, once: bool = False, pace: Pace = Pace.QUICK
    ) -> Callable[[Steps], Steps]:
        """Declare a case in each framing, or only with whole frames if a run of it is costly."""

        def declare(steps: Steps) -> Steps:
            name = f"{rules[0]}/{steps.__name__.replace('_', '-')}"
            if once or pace != Pace.QUICK:
                self.append(Case(name, rules, steps, Framing.WHOLE, pace))
            else:
                self.extend(Case(f"{name}/{framing}", rules, steps, framing, pace) for framing in Framing)
            return steps

        return declare


class Broken(Exception):
    """The program has broken a rule."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class NotRun(Exception):
    """The program lacks something optional that the case needs."""


def check(holds: object, otherwise: str, rule: str = "") -> None:
    if not holds:
        raise Broken(otherwise, rule)


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    """A SHOULD is broken, which does not fail the run."""
    NOT_RUN = "not run"


class Outcome(Struct, frozen=True):
    name: str
    verdict: Verdict
    seconds: float = 0
    message: str = ""
    rule: str = ""
    evidence: tuple[str, ...] = ()
    """The last frames and control lines, or the program's last output."""
