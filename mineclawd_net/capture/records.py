"""The capture file: JSON Lines, a record on each. `docs/captures.md` describes it for other readers."""

from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Annotated, Literal, get_args
from uuid import UUID

import msgspec
from msgspec import Meta, Struct

from mineclawd_net.capture.framing import varint_at
from mineclawd_net.errors import UsageError
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL, Frame

VERSION = 2
MAX_LINE_BYTES = 48 * 1024 * 1024
MAX_JOINED_BYTES = 4 * 1024 * 1024
"""Of the reads or frames that share a line."""
CUT = b"\xff"
"""No UTF-8 text holds this byte."""
MAX_CUTS = 20_000
MAX_REPEATED_BYTES = 400

_Seconds = Annotated[float, Meta(ge=0, le=10**9)]
_Millis = Annotated[int, Meta(ge=0, le=10**14)]
_Count = Annotated[int, Meta(ge=0)]
_Repeated = Annotated[bytes, Meta(max_length=MAX_REPEATED_BYTES)]


class Header(Struct, tag="mineclawd-capture", kw_only=True):
    version: int
    program: str = ""
    started_ms: _Millis = 0
    variables: dict[str, str] = {}
    """A stand-in for each key that was in the environment."""


class _Record(Struct, omit_defaults=True, gc=False):
    t: _Seconds
    """Since the header's `started_ms`, by a clock that never jumps."""


class Owned(_Record, kw_only=True):
    """Something that the server did for a player of a game."""

    game: str = ""
    player: UUID = NIL


class Clock(_Record, tag="clock"):
    """The wall clock was set, and now reads `now_ms`."""

    now_ms: _Millis


class Game(_Record, tag="game"):
    folder: _Count
    """Which of the server's gameDirs it is."""
    name: str
    root: str
    stand_in: str
    """For the game's secret, wherever someone typed that."""


class Stopping(_Record, tag="stopping"):
    """The server was told to shut down. A capture without this was cut off."""


class File(Owned, tag="file"):
    """A file of a gameDir as the server found it. A later record with the same `edit` adds the data."""

    folder: _Count
    path: str
    edit: _Count = 0
    """How many times another program has changed it since recording began."""
    kind: Literal["file", "folder", "missing"] = "file"
    size: _Count = 0
    modified_ms: _Millis = 0
    data: bytes | None = None
    """None if the server has only seen its name."""


class Opened(_Record, tag="opened"):
    link: int
    peer: str


class Framed(_Record, tag="frame"):
    link: int
    side: Literal["server", "relay"] = msgspec.field(name="from")
    player: UUID
    channel: str
    body: bytes


class Frames(_Record, tag="frames"):
    """One of the server's writes to a link. A reader gets its frames one by one, as `Framed`."""

    link: int
    data: bytes

    def each_frame(self) -> list[Framed]:
        """Raises `ProtocolError` or `IndexError`."""
        frames, data, end = [], self.data, 0
        while end < len(data):
            length, start = varint_at(data, end)
            body_at, end = start + 17 + data[start + 16], start + length
            if not body_at <= end <= len(data):
                raise ProtocolError("a frame is cut short")
            frames.append(
                Framed(self.t, self.link, "server", *_header(data[start:body_at]), data[body_at:end])
            )
        return frames


@lru_cache(maxsize=4_096)
def _header(content: bytes) -> tuple[UUID, str]:
    frame = Frame.parse(content)
    return frame.player, frame.channel


class Closed(_Record, tag="closed"):
    link: int
    reason: str
    code: str = ""


class Request(Owned, tag="request"):
    """Its body is the first `head` bytes of request `like`'s, then `body`, then the last `tail` bytes."""

    id: int
    method: str
    url: str
    body: bytes = b""
    like: int = 0
    head: _Count = 0
    tail: _Count = 0


class Response(_Record, tag="response"):
    id: int
    status: int
    headers: dict[str, str] = {}


class Chunk(_Record, tag="chunk"):
    id: int
    data: bytes
    times: tuple[_Seconds, ...] = ()
    sizes: tuple[_Count, ...] = ()
    """Of the reads that it holds."""
    around: tuple[_Repeated, _Repeated] | None = None
    """What each `CUT` in its data stands for, in turns."""
    opening: _Repeated | None = None
    """Version 1's way: from this chunk on, each `CUT` in the response stands for this, unless it is empty."""

    def whole_data(self) -> bytes:
        return restored(self.data.split(CUT, MAX_CUTS), self.around) if self.around else self.data

    def each_read(self) -> Iterator[Chunk]:
        start = 0
        for time, size in zip(self.times, self.sizes, strict=False):
            yield Chunk(time, self.id, self.data[start : start + size])
            start += size
        if start < len(self.data):
            yield Chunk(self.t, self.id, self.data[start:])


class Ended(_Record, tag="ended"):
    id: int
    how: str
    """`complete`, `abandoned` by the server, or the name of an exception."""
    message: str = ""


class Drawn(Owned, tag="random"):
    value: Annotated[str, Meta(pattern="^[0-9a-f]*$")]


class Worked(Owned, tag="worked"):
    """Slow work has ended: see `ambient.wait_for`. What came meanwhile must find it unfinished again."""

    started: _Seconds
    name: str
    question: str = ""
    result: str = ""
    """As JSON."""
    error: str = ""
    cancelled: bool = False


type Record = (
    Clock
    | Game
    | Stopping
    | File
    | Opened
    | Framed
    | Frames
    | Closed
    | Request
    | Response
    | Chunk
    | Ended
    | Drawn
    | Worked
)
COMPLETE, ABANDONED = "complete", "abandoned"

_TAGS = {kind.__struct_config__.tag for kind in get_args(Record.__value__)}


class _Tagged(Struct):
    type: str


class Unreadable(Struct):
    """A line that holds no record. Only the last one can be `cut` off, by a crash."""

    line: int
    cut: bool


def read_header(file: IO[bytes]) -> Header | None:
    """None if this is not one of our captures."""
    line = file.readline(4096).removeprefix(b"\xef\xbb\xbf")
    try:
        if msgspec.json.decode(line, type=_Tagged).type != Header.__struct_config__.tag:
            return None
        header = msgspec.json.decode(line, type=Header)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None
    if not 1 <= header.version <= VERSION:
        raise UsageError(
            f"This capture has version {header.version}, and only 1 to {VERSION} can be read here."
        )
    return header


def read_records(file: IO[bytes]) -> Iterator[Record | Unreadable]:
    """The lines after the header. Blank ones, and those of a type that a later program added, are skipped."""
    decode = msgspec.json.Decoder(Record).decode
    number = 1
    openings: dict[int, bytes] = {}
    while line := file.readline(MAX_LINE_BYTES):
        number += 1
        try:
            record = decode(line)
            yield from record.each_frame() if type(record) is Frames else [_expanded(record, openings)]
        except msgspec.DecodeError, UnicodeError, RecursionError, ProtocolError, IndexError:
            if len(line) == MAX_LINE_BYTES:
                raise UsageError(f"Line {number:,} is longer than {MAX_LINE_BYTES:,} bytes.") from None
            if line.strip() and not _is_of_unknown_type(line):
                yield Unreadable(number, cut=not line.endswith(b"\n"))


def _expanded(record: Record, openings: dict[int, bytes]) -> Record:
    if type(record) is Chunk:
        if record.opening is not None:
            openings[record.id] = record.opening
        if record.around:
            record.data = record.whole_data()
        elif opening := openings.get(record.id):
            record.data = record.data.replace(CUT, opening, MAX_CUTS)
    elif type(record) is Ended:
        openings.pop(record.id, None)
    return record


def restored(parts: list[bytes], around: tuple[bytes, bytes]) -> bytes:
    """The parts, with one and the other of `around` between them in turns."""
    pieces = [b"", around[0], b"", around[1]] * ((len(parts) + 1) // 2)
    del pieces[2 * len(parts) - 1 :]
    pieces[::2] = parts
    return b"".join(pieces)


def _is_of_unknown_type(line: bytes) -> bool:
    try:
        return msgspec.json.decode(line, type=_Tagged).type not in _TAGS
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return False
