"""Splits a response body into the payloads of its server-sent events. No I/O."""

from codecs import BOM_UTF8

_UNUSED_FIELDS = (b":", b"event:", b"id:", b"retry:")


class EventParser:
    """Gives the same payloads however the body is divided among calls to `feed`."""

    def __init__(self) -> None:
        self._unfinished_line = bytearray()
        self._after_cr = False
        self._at_start = True
        self._data: list[bytes] = []
        self.stray = bytearray()
        """The lines that belong to no event: a plain JSON reply, a bare error or a web page."""

    def feed(self, chunk: bytes) -> list[bytes]:
        """The payloads of the events that `chunk` completes."""
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        # Unlike text, bytes split at CR and LF only, and not at separators that JSON strings may hold.
        lines = chunk.splitlines()
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines:
            if self._unfinished_line:
                lines[0] = bytes(self._unfinished_line) + lines[0]
                self._unfinished_line.clear()
            if self._at_start:
                self._at_start = False
                lines[0] = lines[0].removeprefix(BOM_UTF8)
        self._unfinished_line += rest

        payloads = []
        data = self._data
        for line in lines:
            if not line:
                if data:
                    if payload := b"\n".join(data):
                        payloads.append(payload)
                    data.clear()
            elif line[:6] == b"data: ":
                data.append(line[6:])
            elif line[:5] == b"data:" or line == b"data":
                data.append(line[5:])
            elif line[:6] == b"error:":  # Older llama.cpp.
                data.append(b'{"error":%b}' % line[6:])
            elif not line.startswith(_UNUSED_FIELDS):
                self.stray += line + b"\n"
        return payloads

    def finish(self) -> list[bytes]:
        """The last payload, if the body ended without the blank line that should follow it."""
        return self.feed(b"\r\r")
