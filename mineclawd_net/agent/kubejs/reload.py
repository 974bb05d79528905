"""Reloading the game, and reading what KubeJS made of the scripts from the logs."""

import os
import re
from pathlib import Path

import trio
from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.agent.game import GameAccess, Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.wire.bridge import Method

RELOAD_TIME_LIMIT_S = 120
LOG_DELAY_LIMIT_S = 7
"""KubeJS writes its log out every three seconds."""
LOG_POLL_S = 0.2
MAX_LOG_BYTES = 2_000_000
MAX_STACK_LINES = 6

# KubeJS's own log, and the game's, which repeats it among everything else.
_LOGS = ("logs/kubejs/server.log", "logs/latest.log")
_GAME_LOG_ENTRY = re.compile(r"\[[^]]+\] \[[^]]*/(\w+)\]((?: [\[(][^])]*[])])?):? (.*)")
_ABOUT_SCRIPTS = re.compile(r"kubejs|\.js\b", re.IGNORECASE)
_ANCHOR_BYTES = 256
_START = re.compile(r"^\[[\d:]+\] \[INIT *\] KubeJS ", re.MULTILINE)
_LOADED = re.compile(r"Loaded \d+/\d+ KubeJS server scripts.*")
_FINISHED = "Server resource reload complete!"
_ENTRY = re.compile(r"\[[\d:]+\] \[(\w+) *\] (?:! )?(.*)")
_STACK_LINE = re.compile(r"\s+(at |\.\.\. )|Caused by: |[\w.$…]+\.[\w$]+(Exception|Error)\b")
_ENGINE_FRAME = re.compile(r"\s+(at (?!.*\.js\b)|\.\.\. )")


class ScriptReport(Struct, frozen=True):
    """What KubeJS logged during one reload."""

    summary: str
    """KubeJS's count of the scripts that it loaded, or blank if it logged none."""
    finished: bool
    errors: tuple[str, ...]
    warnings: tuple[str, ...]


class _LogMark(Struct, frozen=True):
    size: int = 0
    modified_ns: int = 0
    last_bytes: bytes = b""


def can_reload(game: GameAccess) -> bool:
    return game.offers(Method.RELOAD) or game.offers(Method.RUN_COMMAND)


async def request_reload(game: GameAccess, level: int, command: str = "reload") -> Outcome:
    if game.offers(Method.RELOAD):
        return await game.call(Method.RELOAD, level=level, time_limit_s=RELOAD_TIME_LIMIT_S)
    return await game.call(Method.RUN_COMMAND, command, level=level, time_limit_s=RELOAD_TIME_LIMIT_S)


async def reload_scripts(game: GameAccess, root: Path, level: int) -> ScriptReport:
    """Reload a game that has KubeJS, and wait until its log tells how that went."""
    log, game_log = (root / name for name in _LOGS)
    mark, game_mark = [await ambient.in_thread(_mark_end, each) for each in (log, game_log)]
    outcome = await request_reload(game, level)
    answered = trio.current_time()
    while True:
        report = await ambient.in_thread(_report_since, log, mark, result=ScriptReport)
        # The command may answer as soon as the reload has begun, while the method answers at its end.
        under_way = report.summary and not reload_failed(outcome) and not game.offers(Method.RELOAD)
        limit_s = RELOAD_TIME_LIMIT_S if under_way else LOG_DELAY_LIMIT_S
        if report.finished or trio.current_time() - answered >= limit_s:
            break
        await trio.sleep(LOG_POLL_S)
    if not (report.summary or report.errors):
        report = await ambient.in_thread(_report_from_game_log, game_log, game_mark)
    if reload_failed(outcome):
        raise UserError("\n".join((f"The reload failed: {outcome.text}", *report.errors)))
    return report


def reload_failed(outcome: Outcome) -> bool:
    # RCON has no status, only the game's words.
    return outcome.failed or "Reload failed" in outcome.text or "<--[HERE]" in outcome.text


def _mark_end(log: Path) -> _LogMark:
    try:
        with log.open("rb") as file:
            status = os.fstat(file.fileno())
            file.seek(max(status.st_size - _ANCHOR_BYTES, 0))
            return _LogMark(status.st_size, status.st_mtime_ns, file.read(min(status.st_size, _ANCHOR_BYTES)))
    except OSError:
        return _LogMark()


def _report_since(log: Path, mark: _LogMark) -> ScriptReport:
    # Lines from before the reload can reach the file after it was emptied.
    return _parse(_START.split(_text_since(log, mark))[-1])


def _report_from_game_log(log: Path, mark: _LogMark) -> ScriptReport:
    """Its entries about scripts, put into the form of KubeJS's own log."""

    def restate(entry: re.Match[str]) -> str:
        level, logger, text = entry.groups()
        is_ours = _ABOUT_SCRIPTS.search(logger + text) or text == _FINISHED
        return f"[0] [{level}] {text}" if is_ours else "[0] [INFO] "

    return _parse(_GAME_LOG_ENTRY.sub(restate, _text_since(log, mark)))


def _text_since(log: Path, mark: _LogMark) -> str:
    try:
        with log.open("rb") as file:
            status = os.fstat(file.fileno())
            # A reload empties the log, and may fill it with the very same text.
            rewritten = status.st_size == mark.size and status.st_mtime_ns != mark.modified_ns
            file.seek(mark.size - len(mark.last_bytes))
            if rewritten or file.read(len(mark.last_bytes)) != mark.last_bytes:
                file.seek(0)
            new = file.read(MAX_LOG_BYTES // 2)
            # Of a flood, the start has the first errors and the end says whether the reload is over.
            file.seek(max(file.tell(), status.st_size - MAX_LOG_BYTES // 2))
            new += file.read(MAX_LOG_BYTES // 2)
    except OSError:
        new = b""
    return new.decode(errors="replace").replace("\r\n", "\n")


def _parse(log: str) -> ScriptReport:
    found: dict[str, list[list[str]]] = {"ERROR": [], "WARN": []}
    current: list[str] | None = None
    for line in log.splitlines():
        entry = _ENTRY.fullmatch(line)
        text = entry[2] if entry else line
        if entry and entry[1] not in found:
            current = None
        elif entry and not (current and _STACK_LINE.match(text)):
            current = [text]
            found[entry[1]].append(current)
        elif current and text.strip() and len(current) <= MAX_STACK_LINES and not _ENGINE_FRAME.match(text):
            current.append("  " + text.strip())
    errors, warnings = (tuple(dict.fromkeys(map("\n".join, entries))) for entries in found.values())
    loaded = _LOADED.search(log)
    return ScriptReport(loaded[0].strip() if loaded else "", _FINISHED in log, errors, warnings)
