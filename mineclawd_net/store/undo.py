"""`undo/<owner>.jsonl`: what each request changed, written down first so that it can be put back."""

import hashlib
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.redaction import Redactor
from mineclawd_net.store import files
from mineclawd_net.store.ordering import Turns
from mineclawd_net.text import ELLIPSIS, cut, one_line

MAX_JOURNAL_BYTES = 8 * 1024 * 1024
"""A journal that passes this loses its older half."""
MAX_NOTE_UNITS = 200

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_EVERYONE = object()
_TOO_OLD = "the earliest steps of this request, which no longer fit in the journal"

log = logging.getLogger(__name__)

Key = tuple[str, ...]


class Kind(Enum):
    SCRIPT = "script"
    PLACEHOLDER = "placeholder"
    ASSET = "asset"


class Revertible(Protocol):
    """A store of things whose whole state fits in some bytes. None is a thing that does not exist."""

    def describe(self, key: Key) -> str: ...

    async def snapshot(self, key: Key) -> bytes | None: ...

    async def put(self, key: Key, state: bytes | None) -> None:
        """Durable and all or nothing."""


class Undone(Struct, frozen=True):
    reverted: list[str]
    kept: list[str]
    """What somebody has changed since, each with the reason."""
    irreversible: list[str]
    scripts_changed: bool


class _Note(Struct, frozen=True, tag="note"):
    request: str
    text: str


class _Change(Struct, frozen=True, tag="change"):
    request: str
    kind: Kind
    key: Key
    before: bytes | None
    after_sha256: str | None


_Entry = _Note | _Change
_DECODER = msgspec.json.Decoder(_Entry)


class Undo:
    """Changes and undos take turns across all owners, since scripts and placeholders belong to everyone."""

    def __init__(self, folder: Path, stores: Mapping[Kind, Revertible], redact: Redactor) -> None:
        self._folder = folder
        self._stores = stores
        self._redact = redact
        self._turns = Turns()

    async def note(self, owner: str, request_id: str, text: str) -> None:
        """Remember a step that cannot be reverted. A note protects no data, so a failure stops nothing."""
        line = _line(_Note(request_id, cut(one_line(self._redact(text)), MAX_NOTE_UNITS, ELLIPSIS)))
        path = self._path(owner)
        try:
            async with self._turns.take(path):
                if _append(path, line, durable=False) > MAX_JOURNAL_BYTES:
                    await ambient.in_thread(_trim, path)
        except files.StoreError as error:
            log.warning("%s", error)

    @asynccontextmanager
    async def changing(
        self, owner: str, request_id: str
    ) -> AsyncIterator[Callable[[Kind, Key, bytes | None], Awaitable[None]]]:
        """Gives the function that changes a thing. Nobody else changes any until the block ends.

        The block cannot be cancelled, so it must wait for nothing but the disk.
        """
        async with self._turns.take(_EVERYONE):
            yield partial(self._change, self._path(owner), request_id)

    async def revert(self, owner: str, *, may_change_scripts: bool) -> Undone | None:
        """Undo the owner's latest request that has anything in the journal. None if there is none.

        The request leaves the journal last of all, so an undo that fails midway can be repeated.
        """
        path = self._path(owner)
        async with self._turns.take(_EVERYONE), self._turns.take(path):
            latest, rest = await ambient.in_thread(_split_latest, path)
            if not latest:
                return None
            has_scripts = any(isinstance(each, _Change) and each.kind is Kind.SCRIPT for each in latest)
            if has_scripts and not may_change_scripts:
                raise UserError("That request changed scripts, and undoing those needs permission level 4.")
            things: dict[tuple[Kind, Key], list[_Change]] = {}
            for entry in latest:
                if isinstance(entry, _Change):
                    things.setdefault((entry.kind, entry.key), []).append(entry)
            reverted: list[str] = []
            kept: list[str] = []
            scripts_changed = False
            for (kind, key), changes in things.items():
                store = self._stores[kind]
                went_back, obstacle = await _take_back(store, key, changes)
                scripts_changed |= went_back and kind is Kind.SCRIPT
                name = one_line(store.describe(key))
                if obstacle:
                    kept.append(f"{name} ({obstacle})")
                else:
                    reverted.append(name)
            await ambient.in_thread(files.write_atomic, path, rest)
        return Undone(
            reverted, kept, [each.text for each in latest if isinstance(each, _Note)], scripts_changed
        )

    def _path(self, owner: str) -> Path:
        return self._folder / f"{files.owner_file_name(owner)}.jsonl"

    async def _change(self, path: Path, request_id: str, kind: Kind, key: Key, state: bytes | None) -> None:
        store = self._stores[kind]
        before = await store.snapshot(key)
        if before != state:
            await self._turns.run(path, _record, path, _Change(request_id, kind, key, before, _digest(state)))
            await store.put(key, state)


async def _take_back(store: Revertible, key: Key, changes: list[_Change]) -> tuple[bool, str]:
    """Whether the thing went back at all, and what kept it from going all the way."""
    try:
        current = state = await store.snapshot(key)
    except files.StoreError:
        raise  # The fault may pass, and the journal holds the only copy of the old state.
    except UserError as error:
        return False, str(error).rstrip(".")
    if current == changes[0].before:
        # An undo that was cut short may have done this, and the game has yet to hear of it.
        return True, ""
    obstacle = ""
    for change in reversed(changes):
        if _digest(state) == change.after_sha256:
            state = change.before
        elif state != change.before:  # Were they equal, the change was journalled but never made.
            obstacle = "it was edited since" if state == current else "back to an edit made meanwhile"
            break
    if state != current:
        await store.put(key, state)
    return state != current, obstacle


def _digest(state: bytes | None) -> str | None:
    return None if state is None else hashlib.sha256(state).hexdigest()


def _line(entry: _Entry) -> bytes:
    # With the break in front, a line that a crash has torn never takes the next one with it.
    return b"\n" + msgspec.json.encode(entry)


def _append(path: Path, line: bytes, *, durable: bool) -> int:
    """Returns the journal's new size."""
    with files.explained("write", path):
        try:
            descriptor = os.open(path, _APPEND, files.PRIVATE)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, _APPEND, files.PRIVATE)
        try:
            files.write_all(descriptor, line)
            if durable:
                os.fsync(descriptor)
            return os.lseek(descriptor, 0, os.SEEK_END)
        finally:
            os.close(descriptor)


def _record(path: Path, change: _Change) -> None:
    size = _append(path, _line(change), durable=True)
    # A note may have made the file and its folder, with no wait for either.
    files.sync_folder(path.parent)
    files.sync_folder(path.parent.parent)
    if size > MAX_JOURNAL_BYTES:
        _trim(path)


def _read(path: Path) -> list[_Entry]:
    entries = []
    for line in (files.read_bytes(path) or b"").split(b"\n"):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            entries.append(_DECODER.decode(line))
    return entries


def _split_latest(path: Path) -> tuple[list[_Entry], bytes]:
    """The latest request's entries, and the journal without them."""
    entries = _read(path)
    latest = [entry for entry in entries if entry.request == entries[-1].request]
    return latest, b"".join(_line(entry) for entry in entries if entry.request != entries[-1].request)


def _trim(path: Path) -> None:
    entries = _read(path)
    kept: list[_Entry] = []
    room = MAX_JOURNAL_BYTES // 2
    while entries and (room := room - len(_line(entries[-1]))) >= 0:
        kept.append(entries.pop())
    cut_short = {entry.request for entry in entries} & {entry.request for entry in kept}
    kept += (_Note(request, _TOO_OLD) for request in sorted(cut_short))
    files.write_atomic(path, b"".join(map(_line, reversed(kept))), mode=files.PRIVATE)
