"""`mineclawd-net doctor`."""

import argparse
from collections import Counter
from pathlib import Path

import trio
from rich.table import Table
from rich.text import Text

from mineclawd_net.cli.game_dir import add_game_dir
from mineclawd_net.cli.main import EXIT_FAILURE
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.terminal.checkup import Finding, Verdict, examine
from mineclawd_net.terminal.console import make_console
from mineclawd_net.text import one_line

_STYLES = {
    Verdict.GOOD: "green",
    Verdict.SKIPPED: "dim",
    Verdict.WARNING: "yellow",
    Verdict.FAULT: "bold red",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_dir(parser)
    parser.epilog = "It changes nothing, and sends the model one short request."


def run(arguments: argparse.Namespace) -> int:
    return trio.run(_doctor, arguments.game_dir)


async def _doctor(root: Path) -> int:
    console, gamedir = make_console(), GameDir(root)
    counts = Counter[Verdict]()

    def report(finding: Finding) -> None:
        counts[finding.verdict] += 1
        head = Text.assemble((f"{finding.verdict:<4}", _STYLES[finding.verdict]), f"  {finding.topic:<11} ")
        text = Text(one_line(gamedir.redact(finding.text)))
        if console.is_terminal:
            grid = Table.grid()
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold")
            grid.add_row(head, text)
            console.print(grid)
        else:
            console.print(head + text, soft_wrap=True)

    await examine(gamedir, report)
    faults, warnings = counts[Verdict.FAULT], counts[Verdict.WARNING]
    summary = f"Faults: {faults}. Warnings: {warnings}." if faults or warnings else "All is well."
    console.print(f"\n{summary}", style="bold")
    return EXIT_FAILURE if faults else 0
