"""Masks and writes records in a thread of its own, so that the server only ever appends to a queue."""

import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias
from uuid import UUID

import msgspec

from mineclawd_net.capture import records
from mineclawd_net.capture.bodies import Abridger, Shortener
from mineclawd_net.capture.framing import varint_at
from mineclawd_net.capture.masking import BodyMask, Mask
from mineclawd_net.capture.records import Chunk, Framed, Record
from mineclawd_net.errors import UsageError
from mineclawd_net.redaction import Redactor
from mineclawd_net.store import files
from mineclawd_net.wire import bridge
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import MESSAGES, Frame

FLUSH_EVERY_S = 0.5
"""A crash loses no more than this."""
MAX_QUEUED_BYTES = 256 * 1024 * 1024
RECORD_OVERHEAD_BYTES = 200
CLOSE_WITHIN_S = 10

Sent: TypeAlias = tuple[float, int, bytes]
"""The time, the link and a whole frame from the server, which is taken apart later."""

log = logging.getLogger(__name__)


class Writer:
    """After a failure it says so once, and takes no more."""

    def __init__(self, path: Path, header: records.Header, mask: Mask) -> None:
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(path, flags, files.PRIVATE)
        except FileExistsError:
            raise UsageError(f"{path} already exists: move it away, or name another file.") from None
        except OSError as error:
            raise UsageError(f"Cannot create {path}: {error.strerror}.") from None
        self.redactors: Sequence[Redactor] = ()
        self._path = path
        self._header = header
        self._mask = mask
        self._shortener = Shortener(mask)
        self._responses: dict[int, BodyMask] = {}
        self._abridgers: dict[int, Abridger] = {}
        self._queue: deque[Record | Sent] = deque()
        self._queued_bytes = 0
        self._failed = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    def add(self, record: Record | Sent, size: int = 0) -> None:
        """For any thread."""
        self._queued_bytes += size + RECORD_OVERHEAD_BYTES
        if self._queued_bytes > MAX_QUEUED_BYTES:
            self._fail("the disk cannot keep up")
        elif not self._failed:
            self._queue.append(record)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_WITHIN_S)

    def _fail(self, why: object) -> None:
        if not self._failed:
            self._failed = True
            log.error("The capture %s ends here, and the server goes on: %s", self._path, why)

    def _run(self) -> None:
        encode, is_last = msgspec.json.Encoder().encode_lines, False
        try:
            files.write_all(self._descriptor, encode([self._header]))
            while not is_last:
                is_last = self._closing.wait(FLUSH_EVERY_S)
                self._queued_bytes = 0
                batch = [self._queue.popleft() for _ in range(len(self._queue))]
                files.write_all(self._descriptor, encode(self._masked(batch, is_last)))
        except Exception as error:
            self._fail(error)
            self._queue.clear()
        with suppress(OSError):
            os.close(self._descriptor)

    def _masked(self, batch: list[Record | Sent], is_last: bool) -> list[Record]:
        for redactor in self.redactors:
            for secret in redactor.secrets:
                self._mask.learn(secret)
        ready: list[Record] = []
        sent: list[Framed] = []
        others: list[Record] = []
        ended: set[int] = set()
        # Every secret of the batch is learnt before any record is masked.
        for record in batch:
            if type(record) is Chunk:
                self._responses[record.id].held.append(record)
            elif isinstance(record, tuple):
                sent.append(record := _framed(*record))
            else:
                others.append(record)
                self._learn_from(record)
                if isinstance(record, records.Ended):
                    ended.add(record.id)
            ready.append(record)
        if self._mask.finds(b"".join([frame.body for frame in sent])):
            for frame in sent:
                frame.body = self._mask(frame.body)
        for record in others:
            if isinstance(record, records.Request):
                self._shortener.shorten(record)
        # MessagePack leaves text and bytes as they are, so one search does for all fields.
        if self._mask.finds(msgspec.msgpack.encode(others)):
            for record in others:
                if not isinstance(record, records.Drawn):
                    self._mask.fields(record)
        return self._without_held(ready, ended, is_last)

    def _learn_from(self, record: Record) -> None:
        match record:
            case Framed(channel=bridge.Command.channel | bridge.Suggest.channel):
                record.body = self._mask.command(record.body, record.channel == bridge.Command.channel)
            case Framed(channel=bridge.Hello.channel):
                record.body = _without_proof(record.channel, record.body)
            case records.File(path="config/mineclawd.json5", data=bytes(data)):
                record.data = self._mask.settings(data)
            case records.File(path="server.properties", data=bytes(data)):
                record.data = self._mask.properties(data)
            case records.Game():
                record.stand_in = self._mask.learn(record.stand_in)
            case records.Response():
                is_compressed = record.headers.get("content-encoding", "identity") != "identity"
                self._responses[record.id] = BodyMask(self._mask, is_compressed)
                self._abridgers[record.id] = Abridger(self._mask, is_compressed)

    def _without_held(self, batch: list[Record], ended: set[int], is_last: bool) -> list[Record]:
        """Chunks that must wait leave the batch, and those that have waited go in front of it."""
        late: list[Chunk] = []
        held = set()
        for number, response in list(self._responses.items()):
            is_over = is_last or number in ended
            self._abridgers[number].abridge(response.held[response.waited :])
            if not (released := response.release(is_over)):
                held.add(number)
            late += released[: response.waited]
            response.waited = len(response.held)
            if is_over:
                del self._responses[number], self._abridgers[number]
        return [*late, *(each for each in batch if type(each) is not Chunk or each.id not in held)]


def _framed(time: float, link: int, frame: bytes) -> Framed:
    at = 1 if frame[0] < 0x80 else varint_at(frame, 0)[1]
    body_at = at + 17 + frame[at + 16]
    player, channel = _header(frame[at:body_at])
    body = frame[body_at:]
    is_welcome = channel == bridge.Welcome.channel
    return Framed(
        time, link, "server", player, channel, _without_proof(channel, body) if is_welcome else body
    )


@lru_cache(maxsize=4_096)
def _header(content: bytes) -> tuple[UUID, str]:
    frame = Frame.parse(content)
    return frame.player, frame.channel


def _without_proof(channel: str, body: bytes) -> bytes:
    try:
        return msgspec.structs.replace(MESSAGES[channel].parse(body), proof=bytes(32)).build()
    except ProtocolError:
        return b""
