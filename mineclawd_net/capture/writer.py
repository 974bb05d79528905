"""Writes a capture in a thread of its own, so that the server only ever appends to a queue."""

import logging
import os
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from mineclawd_net.capture.lines import Entry, LineEncoder
from mineclawd_net.capture.records import Header
from mineclawd_net.errors import UsageError
from mineclawd_net.store import files

FLUSH_EVERY_S = 0.5
"""A crash loses no more than this."""
FLUSH_AT_BYTES = 1024 * 1024
"""Larger batches would need fresh memory, which costs as much as masking them."""
MAX_QUEUED_BYTES = 256 * 1024 * 1024
RECORD_OVERHEAD_BYTES = 200
CLOSE_WITHIN_S = 10

log = logging.getLogger(__name__)


class Writer:
    """After a failure it says so once, and takes no more."""

    def __init__(self, path: Path, header: Header, encoder: LineEncoder) -> None:
        try:
            self._descriptor = os.open(path, files.NEW_FILE, files.PRIVATE)
        except FileExistsError:
            raise UsageError(f"{path} already exists: move it away, or name another file.") from None
        except OSError as error:
            raise UsageError(f"Cannot create {path}: {error.strerror}.") from None
        self._path = path
        self._header = header
        self._encoder = encoder
        self._queue: deque[Entry] = deque()
        self._queued_bytes = 0
        self._failed = False
        self._is_closing = False
        self._due = threading.Event()
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    def add(self, entry: Entry, size: int = 0) -> None:
        """For any thread."""
        if not self._failed:
            self._queue.append(entry)
            self.count(size + RECORD_OVERHEAD_BYTES)

    def count(self, size: int) -> None:
        """That many more bytes wait to be written."""
        self._queued_bytes += size
        if self._queued_bytes > FLUSH_AT_BYTES:
            self._due.set()
            if self._queued_bytes > MAX_QUEUED_BYTES:
                self._fail("the disk cannot keep up")

    def close(self) -> None:
        self._is_closing = True
        self._due.set()
        self._thread.join(CLOSE_WITHIN_S)

    def _fail(self, why: object) -> None:
        if not self._failed:
            self._failed = True
            log.error("The capture %s ends here, and the server goes on: %s", self._path, why)

    def _run(self) -> None:
        is_last = False
        try:
            files.write_all(self._descriptor, msgspec.json.encode(self._header) + b"\n")
            while not is_last:
                self._due.wait(FLUSH_EVERY_S)
                self._due.clear()
                is_last, self._queued_bytes = self._is_closing, 0
                batch = [self._queue.popleft() for _ in range(len(self._queue))]
                files.write_all(self._descriptor, self._encoder.encode(batch, is_last))
        except Exception as error:
            self._fail(error)
            self._queue.clear()
        with suppress(OSError):
            os.close(self._descriptor)
