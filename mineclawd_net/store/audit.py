"""`audit.jsonl`: who asked for what and what came of it, a line each. It is only ever appended to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from mineclawd_net import ambient, threads
from mineclawd_net.redaction import Redactor
from mineclawd_net.store import files
from mineclawd_net.store.ordering import SharedWrite
from mineclawd_net.text import ELLIPSIS, cut

MAX_FIELD_UNITS = 64_000
BLOCK_BYTES = 64 * 1024
MAX_SEARCH_BYTES = 64 * 1024 * 1024
"""How far back from the end `latest` looks."""

_APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class AuditEntry(Struct, frozen=True):
    at: int
    """Milliseconds since the Unix epoch."""
    owner: str
    name: str
    request: str
    """The request's id."""
    event: str
    action: str = ""
    detail: str = ""


class AuditLog:
    def __init__(self, path: Path, redact: Redactor) -> None:
        self._path = path
        self._redact = redact
        self._lines: list[bytes] = []
        self._shared_write = SharedWrite(self._write)

    async def append(self, entry: AuditEntry) -> None:
        """Returns once the entry is on disk. Entries appended at the same time share one write."""
        _, *texts = msgspec.structs.astuple(entry)
        self._lines.append(msgspec.json.encode(AuditEntry(entry.at, *map(self._clean, texts))) + b"\n")
        await self._shared_write()

    async def latest(self, count: int, owner: str | None = None) -> list[AuditEntry]:
        """The last `count` entries, of one owner or of all, oldest first."""
        return await ambient.in_thread(self._latest, count, owner, result=list[AuditEntry])

    def _clean(self, text: str) -> str:
        return cut(self._redact(text), MAX_FIELD_UNITS, ELLIPSIS).encode("utf-8", "replace").decode()

    async def _write(self) -> None:
        lines, self._lines = self._lines, []
        await threads.run(self._append, b"".join(lines))

    def _append(self, data: bytes) -> None:
        with files.explained("write", self._path):
            descriptor = os.open(self._path, _APPEND, files.PRIVATE)
            try:
                size = os.lseek(descriptor, 0, os.SEEK_END)
                if size:
                    # A crash may have torn the last line. It must not take the next one with it.
                    os.lseek(descriptor, -1, os.SEEK_END)
                    data = data if os.read(descriptor, 1) == b"\n" else b"\n" + data
                try:
                    files.write_all(descriptor, data)
                    os.fsync(descriptor)
                except OSError:
                    os.ftruncate(descriptor, size)
                    raise
            finally:
                with suppress(OSError):  # The outcome is settled by now.
                    os.close(descriptor)
        if not size:
            files.sync_folder(self._path.parent)

    def _latest(self, count: int, owner: str | None) -> list[AuditEntry]:
        with files.explained("read", self._path), suppress(FileNotFoundError), self._path.open("rb") as file:
            wanted = (entry for entry in _entries_backwards(file) if owner in (None, entry.owner))
            return list(islice(wanted, count))[::-1]
        return []


def _entries_backwards(file: BinaryIO) -> Iterator[AuditEntry]:
    position = file.seek(0, os.SEEK_END)
    floor = max(position - MAX_SEARCH_BYTES, 0)
    unfinished = b""
    while position > floor:
        # Growing with a long line keeps its cost linear.
        size = min(max(BLOCK_BYTES, len(unfinished)), position - floor)
        position = file.seek(position - size)
        lines = (file.read(size) + unfinished).split(b"\n")
        unfinished = lines.pop(0) if position else b""
        for line in reversed(lines):
            try:
                yield msgspec.json.decode(line, type=AuditEntry)
            except ValueError, msgspec.DecodeError:
                continue
