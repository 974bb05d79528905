"""Makes the reads of a response ready for the file: joined, without what each event repeats, and masked."""

import gzip
import re
import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from mineclawd_net.capture.masking import HARMLESS_BYTES, Mask
from mineclawd_net.capture.records import CUT, MAX_CUTS, MAX_JOINED_BYTES, MAX_REPEATED_BYTES, Chunk, restored

MAX_INFLATED_BYTES = 16 * 1024 * 1024

_STRING = rb'[^"\\]*+(?:\\.[^"\\]*+)*+'
# The string of a member named content, text, arguments, reasoning or reasoning_content. Looking for the
# colon first, and then back at the name, takes half the time.
_MODEL_TEXT = re.compile(
    rb':(?<=[tsg]":)(?:(?<=content":)|(?<="text":)|(?<="arguments":)|(?<="reasoning":)) ?"(%b)"' % _STRING
)
# The rest of an event, short of the members that differ each time.
_AFTER_TEXT = re.compile(rb'.*?(?:"obfuscation":"|"usageMetadata"|\n)')
# Most text has no quote in it, and the first branch takes that faster.
_CUT_STRING = rb'([^"]*+(?<!\\)|%b)' % _STRING
_COMPARED_BYTES = 4


class _Cut(NamedTuple):
    data: bytes
    text: bytes
    around: tuple[bytes, bytes] | None = None


class _Mould:
    """What stands before and after the text in most events of a stream: ids, names and nulls."""

    def __init__(self, before: bytes, after: bytes) -> None:
        self._around = before, after
        self._likeness = re.compile(_likeness(before) + _CUT_STRING + _likeness(after), re.DOTALL)

    @classmethod
    def find(cls, events: bytes) -> _Mould | None:
        """From an event in the middle, since the first and the last are unlike the others."""
        text = next((each for each in _MODEL_TEXT.finditer(events, len(events) // 2) if each[1]), None)
        if not text or not (end := _AFTER_TEXT.match(events, text.end(1), text.end(1) + MAX_REPEATED_BYTES)):
            return None
        before, after = events[events.rfind(b"\n", 0, text.start()) + 1 : text.start(1)], end[0]
        is_usable = before.startswith(b"data:") and len(before) <= MAX_REPEATED_BYTES
        return cls(before, after) if is_usable and not _model_text(before + after) else None

    def cut(self, events: bytes) -> _Cut | None:
        # Cutting at a likeness and checking is four times as fast as a search for such long strings.
        parts = self._likeness.split(events, MAX_CUTS // 2)
        if len(parts) == 1 or CUT in events or restored(parts, self._around) != events:
            return None
        data = CUT.join(parts)
        # Cutting has found all the text, unless an event that did not fit has some too.
        return _Cut(data, _model_text(events) if _model_text(data) else b"".join(parts[1::2]), self._around)


def _likeness(data: bytes) -> bytes:
    """A pattern for bytes that are as long, and begin and end alike."""
    skipped = len(data) - 2 * _COMPARED_BYTES
    if skipped < 0:
        return re.escape(data)
    return b"%b.{%d}+%b" % (re.escape(data[:_COMPARED_BYTES]), skipped, re.escape(data[-_COMPARED_BYTES:]))


class Body:
    """Of one response, where a secret can lie across reads and across the events of a model's stream."""

    def __init__(
        self, number: int, mask: Mask, is_compressed: bool, elapsed: Callable[[float], float]
    ) -> None:
        self.id = number
        self.reads: list[tuple[float, bytes]] = []
        """With clock times, for `elapsed`. The server appends, while another thread takes from the front."""
        self._mask = mask
        self._is_compressed = is_compressed
        self._elapsed = elapsed
        self._lock = threading.Lock()
        self._mould: _Mould | None = None
        self._chunks: list[Chunk] = []
        self._text = b""
        """What the model wrote in `_chunks`, and a little of what has been released."""
        self._released_text_bytes = 0

    def shrink(self) -> int:
        """Turns the reads into a chunk now, while they are in the CPU's cache. Returns the bytes saved."""
        with self._lock:
            return self._add_chunk(is_over=False)

    def release(self, is_over: bool) -> list[Chunk]:
        """Records for the reads so far, or none while a secret may be unfinished."""
        with self._lock:
            self._add_chunk(is_over)
            chunks, text, already_written = self._chunks, self._text, self._released_text_bytes
            if not chunks or (not is_over and self._mask.may_go_on(text)):
                return []
            self._chunks, self._text = [], text[-HARMLESS_BYTES:]
            self._released_text_bytes = len(self._text)
        if self._is_compressed and (packed := self._masked_and_packed(chunks[0].whole_data())):
            return [Chunk(chunks[0].t, self.id, packed)]
        kept = [part for chunk in chunks for part in (chunk.data, *(chunk.around or ()))]
        if self._mask.finds(b"\n".join((text, *kept))):
            self._overwrite(chunks, self._mask(text)[already_written:])
        return [each for chunk in chunks for each in _short_enough(chunk)]

    def _take_reads(self, is_over: bool) -> list[tuple[float, bytes | memoryview]]:
        """All, or those up to the last line's end. A read that goes on past that becomes two."""
        count = len(self.reads) if is_over or not self._is_compressed else 0
        while count and not is_over and b"\n" not in self.reads[count - 1][1]:
            count -= 1
        taken: list[tuple[float, bytes | memoryview]] = [*self.reads[:count]]
        if count and not is_over and not self.reads[count - 1][1].endswith(b"\n"):
            count -= 1
            time, last = self.reads[count]
            end = last.rindex(b"\n") + 1
            taken[count], self.reads[count] = (time, memoryview(last)[:end]), (time, last[end:])
        del self.reads[:count]
        return taken

    def _add_chunk(self, is_over: bool) -> int:
        if not (reads := self._take_reads(is_over)):
            return 0
        clock_times, pieces = zip(*reads, strict=True)
        times, raw = tuple(map(self._elapsed, clock_times)), b"".join(pieces)
        mould = None if len(raw) > MAX_JOINED_BYTES else self._mould or _Mould.find(raw)
        data, text, around = (mould and mould.cut(raw)) or _Cut(raw, _model_text(raw))
        self._mould = mould if 2 * len(data) < len(raw) else None
        self._text += text
        self._chunks.append(Chunk(times[0], self.id, data, times, tuple(map(len, pieces)), around))
        return len(raw) - len(data)

    def _overwrite(self, chunks: list[Chunk], text: bytes) -> None:
        at = 0
        for chunk in chunks:
            masked = bytearray(raw := chunk.whole_data())
            for piece in _MODEL_TEXT.finditer(raw):
                masked[piece.start(1) : piece.end(1)] = text[at : (at := at + len(piece[1]))]
            chunk.data, chunk.around = self._mask(bytes(masked)), None

    def _masked_and_packed(self, raw: bytes) -> bytes | None:
        """None if it holds no secret."""
        with suppress(zlib.error):
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(raw, MAX_INFLATED_BYTES)
            if self._mask.finds(body):
                return gzip.compress(self._mask(body))
        return None


def _model_text(events: bytes) -> bytes:
    return b"".join(_MODEL_TEXT.findall(events))


def _short_enough(chunk: Chunk) -> Iterable[Chunk]:
    return chunk.each_read() if len(chunk.data) > MAX_JOINED_BYTES else (chunk,)
