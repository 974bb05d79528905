"""What a run is given, what it yields, and the tables that are made of that."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple


class Plan(NamedTuple):
    peer_python: str | None
    scale: float

    def scaled(self, size: int) -> int:
        return max(round(size * self.scale), 2)


class Target(NamedTuple):
    must: float | None
    aim: float
    sign: int
    """1 if more is better, and -1 if less is."""

    def verdict(self, value: float) -> str:
        if self.sign * value >= self.sign * self.aim:
            return "aim reached"
        if self.must is None:
            return "aim missed"
        return "met, aim missed" if self.sign * value >= self.sign * self.must else "MISSED"


def at_least(must: float, aim: float) -> Target:
    return Target(must, aim, 1)


def at_most(must: float | None, aim: float) -> Target:
    return Target(must, aim, -1)


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    target: Target | None = None
    column: str = ""
    """Figures that have one share a row, and go in a table of their own."""


def tables(figures: Iterable[Figure]) -> Iterator[str]:
    """Markdown, with the median of the runs of each figure."""
    runs: dict[tuple[str, str], list[Figure]] = {}
    for figure in figures:
        runs.setdefault((figure.name, figure.column), []).append(figure)
    if rows := [_row(each) for (_, column), each in runs.items() if not column]:
        yield _table(["Measure", "Median", "Range", "Must reach", "Aim", "Verdict"], rows)
    cells = {
        key: _shown(median(run.value for run in each), each[0].unit) for key, each in runs.items() if key[1]
    }
    if cells:
        names, columns = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
        rows = [[name, *(cells.get((name, column), "") for column in columns)] for name in names]
        yield _table(["Action", *columns], rows)


def _row(runs: Sequence[Figure]) -> list[str]:
    values = [run.value for run in runs]
    name, _, unit, target, _ = runs[0]
    row = [name, _shown(median(values), unit), f"{_shown(min(values))} to {_shown(max(values))}"]
    if target is None:
        return [*row, "", "", ""]
    bounds = (f"{bound:g} {unit}".replace(" x", "x") if bound else "" for bound in (target.must, target.aim))
    return [*row, *bounds, target.verdict(median(values))]


def _shown(value: float, unit: str = "") -> str:
    decimals = 0 if value >= 100 else 1 if value >= 10 or unit == "ms" else 2
    return f"{value:,.{decimals}f} {unit}".replace(" x", "x").strip()


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
