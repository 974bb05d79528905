"""Joins the HTTP chunks of one read into one, so that h11 and httpcore do their work once. No I/O."""

import re
from enum import Enum, auto

_END_OF_HEAD = re.compile(rb"(?:\A|\n)\r?\n")
_BETWEEN_CHUNKS = re.compile(rb"\r\n([0-9A-Fa-f]{1,8})\r\n")
_PART_OF_THAT = re.compile(rb"(\r(\n([0-9A-Fa-f]{1,8}\r?)?)?)?")


class _Mode(Enum):
    HEAD = auto()
    JOIN = auto()
    PASS = auto()


class ChunkJoiner:
    """A filter on the bytes that h11 will read, which leaves their meaning as it was.

    h11 stays the judge of HTTP. It is given a response's head without what follows, and says whether
    the body is chunked. From the last chunk, or anything unusual, it gets the bytes untouched.
    """

    def __init__(self) -> None:
        self._mode = _Mode.HEAD
        self._held = b""
        self._left_in_chunk = 0
        self.holds_data = False
        """Whether feeding nothing might give something."""

    def expect_head(self) -> None:
        self._mode = _Mode.HEAD

    def expect_body(self, *, chunked: bool) -> None:
        self._mode = _Mode.JOIN if chunked else _Mode.PASS
        if chunked:
            self._held = b"\r\n" + self._held  # So that the first size line looks like the others.

    def feed(self, data: bytes) -> bytes:
        """Raises `ValueError` if a chunk is longer than it said."""
        data, self._held, self.holds_data = self._held + data, b"", False
        if self._mode is _Mode.JOIN:
            return self._join(data)
        if self._mode is _Mode.HEAD and (end := _END_OF_HEAD.search(data)):
            data, self._held = data[: end.end()], data[end.end() :]
            self.holds_data = bool(self._held)
        return data

    def _join(self, data: bytes) -> bytes:
        end = self._left_in_chunk
        pieces = [data[:end]]
        while (line := _BETWEEN_CHUNKS.match(data, end)) and (size := int(line[1], 16)):
            start = line.end()
            end = start + size
            pieces.append(data[start:end])
        self._left_in_chunk = max(end - len(data), 0)
        body, rest = b"".join(pieces), data[end:]
        joined = b"%x\r\n%b\r\n" % (len(body), body) if body else b""
        if not rest or _PART_OF_THAT.fullmatch(rest):
            self._held = rest
            return joined
        if not rest.startswith(b"\r\n"):
            raise ValueError("an HTTP chunk was longer than it said")
        self._mode = _Mode.PASS
        return joined + rest[2:]
