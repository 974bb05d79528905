"""A whole capture, arranged for a replay."""

import io
import os
from operator import attrgetter
from uuid import UUID

from mineclawd_net.capture import pcap, records
from mineclawd_net.capture.records import Record
from mineclawd_net.errors import UsageError
from mineclawd_net.wire.frames import NIL

MAX_BYTES = 1024 * 1024 * 1024
"""A replay holds its capture in memory."""
BYTES_A_READ = 100


class Recording:
    def __init__(self, file: io.BufferedReader) -> None:
        if pcap.is_pcap(file.peek(4)):
            raise UsageError(
                "A pcap holds no model and no gameDir, so it can only be played with --to-relay."
            )
        if not (header := records.read_header(file)):
            raise UsageError("This file is not a capture from `serve --capture`.")
        check_size(file)
        self.header = header
        self.records: list[Record] = []
        chunk_bytes = 0
        for record in records.read_records(file):
            if isinstance(record, records.Chunk):
                chunk_bytes += len(record.data) + len(record.sizes) * BYTES_A_READ
                _refuse_over_limit(chunk_bytes)
                self.records += record.each_read()
            elif not isinstance(record, records.Unreadable):
                self.records.append(record)
            elif not record.cut:
                raise UsageError(f"Line {record.line:,} of the capture is damaged, so it cannot be replayed.")
        # Reads were written together, and late if they might have ended inside a secret.
        self.records.sort(key=attrgetter("t"))
        self.games = {each.folder: each for each in self.records if isinstance(each, records.Game)}
        if not self.games:
            raise UsageError("The capture ends before its server had started.")
        self.is_whole = any(isinstance(each, records.Stopping) for each in self.records)
        self._files = {
            (each.folder, each.path, each.edit): each
            for each in self.records
            if isinstance(each, records.File)
        }

    def first_found(self, folder: int) -> list[records.File]:
        return [file for file in self._files.values() if file.folder == folder and not file.edit]

    def inputs(self) -> list[Record]:
        """What reached the server, in order. An edit comes before the input that made it look."""
        steps: list[list[Record]] = [[]]
        latest: dict[UUID, list[Record]] = {}
        askers: dict[int, UUID] = {}
        edits = {key: file for key, file in self._files.items() if file.edit}
        for record in self.records:
            match record:
                case records.Request():
                    askers[record.id] = record.player
                    continue
                case records.Clock():
                    steps[-1].insert(-1, record)
                    continue
                case records.File():
                    if file := edits.pop((record.folder, record.path, record.edit), None):
                        latest.get(record.player, steps[-1]).insert(-1, file)
                    continue
                case records.Framed(side="relay") | records.Worked():
                    player = record.player
                case records.Response() | records.Chunk() | records.Ended():
                    player = askers.get(record.id, NIL)
                case records.Opened() | records.Closed() | records.Stopping():
                    player = NIL
                case _:
                    continue
            latest[player] = [record]
            steps.append(latest[player])
        return [record for step in steps for record in step]


def check_size(file: io.BufferedReader) -> None:
    _refuse_over_limit(os.fstat(file.fileno()).st_size)


def _refuse_over_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"A capture of over {MAX_BYTES >> 30} GB is too large to replay.")
