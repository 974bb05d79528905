"""Takes the plain chunks of an HTTP body before h11 sees them, a whole read at a time. No I/O."""

import re

_END_OF_HEAD = re.compile(rb"(?:\A|\n)\r?\n")
_BETWEEN_CHUNKS = re.compile(rb"\r\n([0-9A-Fa-f]{1,8})\r\n")
_PART_OF_THAT = re.compile(rb"(\r(\n([0-9A-Fa-f]{1,8}\r?)?)?)?")


class ChunkShortcut:
    """Saves a trip through h11 and httpcore for each token, which costs more than parsing the token.

    h11 stays the judge of HTTP. It is given a response's head without what follows, and says whether
    the body is chunked. From the last chunk, or anything unusual, it gets the bytes untouched, so to
    h11 the body merely has fewer chunks.
    """

    def __init__(self) -> None:
        self._in_head = True
        self._held = b""
        self._left_in_chunk = 0
        self.open = False
        """Whether bytes should go to `take_chunks`, not to `for_h11`."""

    def expect_head(self) -> None:
        self._in_head = True

    def expect_body(self, *, chunked: bool) -> None:
        self._in_head, self.open = False, chunked
        if chunked:
            self._held = b"\r\n" + self._held  # So that the first size line looks like the others.

    def for_h11(self, data: bytes) -> bytes:
        """What h11 may read now. With no `data`, it is what was held back."""
        data, self._held = self._held + data, b""
        if self._in_head and (end := _END_OF_HEAD.search(data)):
            data, self._held = data[: end.end()], data[end.end() :]
        return data

    def take_chunks(self, data: bytes) -> bytes:
        """The body's bytes in `data` and in what was held back. A bad chunk is a `ConnectionError`."""
        data = self._held + data
        end = self._left_in_chunk
        pieces = [data[:end]]
        while (line := _BETWEEN_CHUNKS.match(data, end)) and (size := int(line[1], 16)):
            start = line.end()
            end = start + size
            pieces.append(data[start:end])
        self._left_in_chunk = max(end - len(data), 0)
        self._held = rest = data[end:]
        if rest != b"\r\n" and not _PART_OF_THAT.fullmatch(rest):
            if not rest.startswith(b"\r\n"):
                raise ConnectionError("an HTTP chunk was longer than it said")
            self._held, self.open = rest[2:], False
        return b"".join(pieces)
