"""Records the files that the server really uses, as it first finds them and after another program's edit.

Python's audit events tell of each file that is opened and each folder that is listed, so no reader can be
forgotten here. What the server writes itself is left out: a replay writes it again.
"""

import os
import stat
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mineclawd_net.capture import lanes
from mineclawd_net.capture.records import File
from mineclawd_net.rcon.installation import MARKERS
from mineclawd_net.store import files
from mineclawd_net.store.session_folder import FOUND_EVENT

MAX_FILE_BYTES = 32 * 1024 * 1024
"""Of a larger file only the name is recorded."""

_EVENTS = frozenset(("open", "os.listdir", "os.scandir", "os.rename", "os.remove", FOUND_EVENT))
_SKIPPED = (f"{os.sep}bridge.properties", f"{os.sep}server.lock", f"{os.sep}server.log", files.TEMP_SUFFIX)
_MISSING, _FOLDER, _UNKNOWN = (0, -1, 0), (0, -2, 0), (0, -3, 0)

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@cache
def _listen() -> None:
    """A hook cannot be removed, so there is one, which does nothing where no `watcher` is set."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and (current := watcher.get()) and not _is_part_of_a_save(event, arguments):
            token = watcher.set(None)
            try:
                current.notice(event, arguments)
            finally:
                watcher.reset(token)

    sys.addaudithook(hook)


def _is_part_of_a_save(event: str, arguments: tuple[Any, ...]) -> bool:
    """Of a save's three events, only the rename matters."""
    return event == "open" and bool(arguments[2] & (os.O_EXCL | files.FOLDER_ONLY))


@dataclass
class _Known:
    stamp: files.Stamp
    edit: int = 0
    has_data: bool = False
    before: files.Stamp = _UNKNOWN


class Watcher:
    def __init__(
        self, roots: Sequence[Path], now: Callable[[], float], add: Callable[[File, int], None]
    ) -> None:
        self._roots = [os.path.join(root, "") for root in roots]  # noqa: PTH118 (for the last separator)
        self._now = now
        self._add = add
        self._known: dict[str, _Known] = {}
        self._listed: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        self._is_serving = False
        _listen()

    def serving(self) -> None:
        """Listings count from here on. Those before only swept for leftovers, through every session."""
        self._is_serving = True
        for root in self._roots:
            for marker in (*MARKERS, "kubejs/server_scripts"):
                if (path := Path(root, marker)).exists():
                    self.notice(FOUND_EVENT, (path,))

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        path = os.fspath(arguments[0]) if isinstance(arguments[0], str | Path) else ""
        if not isinstance(path, str) or not path.startswith(tuple(self._roots)):
            return
        with suppress(OSError):
            if event == "os.rename":
                self._changed_by_us(os.fspath(arguments[1]), _stamp(path))
                self._changed_by_us(path, _MISSING)
            elif event == "os.remove":
                self._see(path, read=False)
                self._changed_by_us(path, _MISSING)
            elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._changed_by_us(path, _UNKNOWN)
            elif event in ("open", FOUND_EVENT):
                self._see(path, read=event == "open")
            elif self._is_serving:
                names = set(os.listdir(path) if _stamp(path) == _FOLDER else ())  # noqa: PTH208
                for name in sorted(names | self._listed.get(path, names)):
                    self._see(f"{path}{os.sep}{name}", read=False)
                self._listed[path] = names

    def _changed_by_us(self, path: str, stamp: files.Stamp) -> None:
        if not path.endswith(_SKIPPED):
            with self._lock:
                known = self._known.setdefault(path, _Known(stamp))
                # Until the change has happened, another thread may still find the old state.
                known.before, known.stamp, known.has_data = known.stamp, stamp, True

    def _see(self, path: str, read: bool) -> None:
        if path.endswith(_SKIPPED) or not path.isprintable():
            return
        stamp = _stamp(path)
        with self._lock:
            known = self._known.get(path)
            if known is None:
                is_new = stamp != _FOLDER and os.path.dirname(path) in self._listed  # noqa: PTH120
                known = self._known[path] = _Known(stamp, edit=int(is_new and stamp != _MISSING))
                if stamp == _MISSING:
                    return
            elif stamp == known.stamp or (stamp == known.before != _MISSING):
                if known.has_data or not read or stamp[1] < 0:
                    return
            else:
                known.stamp, known.edit = stamp, known.edit + 1
            known.has_data, edit = read, known.edit
        self._record(path, stamp, edit, read)

    def _record(self, path: str, stamp: files.Stamp, edit: int, read: bool) -> None:
        root = max((root for root in self._roots if path.startswith(root)), key=len)
        game, player = lanes.current.get()
        relative = path.removeprefix(root).replace(os.sep, "/")
        record = File(self._now(), self._roots.index(root), relative, edit, game=game, player=player)
        if stamp in (_MISSING, _FOLDER):
            record.kind = "missing" if stamp == _MISSING else "folder"
        else:
            record.size, record.modified_ms = stamp[1], max(stamp[0] // 1_000_000, 0)
            if read and record.size <= MAX_FILE_BYTES:
                record.data = Path(path).read_bytes()
        self._add(record, len(record.data or b""))


def _stamp(path: str) -> files.Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (as in a listing)
    except FileNotFoundError, NotADirectoryError:
        return _MISSING
    return _FOLDER if stat.S_ISDIR(status.st_mode) else (status.st_mtime_ns, status.st_size, status.st_ino)
