"""Makes the reads of a response ready for the file: joined, without what each event repeats, and masked."""

import gzip
import re
import zlib
from contextlib import suppress

from mineclawd_net.capture.masking import HARMLESS_BYTES, Mask
from mineclawd_net.capture.records import CUT, MAX_CUTS, MAX_JOINED_BYTES, MAX_REPEATED_BYTES, Chunk, restored

MAX_INFLATED_BYTES = 16 * 1024 * 1024

_STRING = rb'([^"\\]*+(?:\\.[^"\\]*+)*+)'
# The string of a member named content, text, arguments, reasoning or reasoning_content. Looking for the
# colon first, and then back at the name, takes half the time.
_MODEL_TEXT = re.compile(
    rb':(?<=[tsg]":)(?:(?<=content":)|(?<="text":)|(?<="arguments":)|(?<="reasoning":)) ?"%b"' % _STRING
)
# The rest of an event, short of the members that differ each time.
_AFTER_TEXT = re.compile(rb'.*?(?:"obfuscation":"|"usageMetadata"|\n)')
_COMPARED_BYTES = 6


class _Mould:
    """What stands before and after the text in most events of a stream: ids, names and nulls."""

    def __init__(self, before: bytes, after: bytes) -> None:
        self.around = before, after
        self._likeness = re.compile(_likeness(before) + _STRING + _likeness(after), re.DOTALL)

    @classmethod
    def find(cls, events: bytes) -> "_Mould | None":
        """From an event in the middle, since the first and the last are unlike the others."""
        text = next((each for each in _MODEL_TEXT.finditer(events, len(events) // 2) if each[1]), None)
        if not text or not (end := _AFTER_TEXT.match(events, text.end(1), text.end(1) + MAX_REPEATED_BYTES)):
            return None
        before, after = events[events.rfind(b"\n", 0, text.start()) + 1 : text.start(1)], end[0]
        is_usable = before.startswith(b"data:") and len(before) <= MAX_REPEATED_BYTES
        return cls(before, after) if is_usable and not any(_MODEL_TEXT.findall(before + after)) else None

    def cut(self, events: bytes) -> list[bytes]:
        """In turns, something else and the text of an event that fits."""
        # Cutting at a likeness and checking is four times as fast as a search for such long strings.
        parts = self._likeness.split(events, MAX_CUTS // 2)
        return parts if CUT not in events and restored(parts, self.around) == events else [events]


def _likeness(data: bytes) -> bytes:
    """A pattern for bytes that are as long, and begin and end alike."""
    skipped = len(data) - 2 * _COMPARED_BYTES
    if skipped < 0:
        return re.escape(data)
    return b"%b.{%d}%b" % (re.escape(data[:_COMPARED_BYTES]), skipped, re.escape(data[-_COMPARED_BYTES:]))


class Body:
    """Of one response, where a secret can lie across reads and across the events of a model's stream."""

    def __init__(self, number: int, mask: Mask, is_compressed: bool) -> None:
        self.id = number
        self.reads: list[tuple[float, bytes]] = []
        """The server appends to it, while another thread releases from its front."""
        self._mask = mask
        self._is_compressed = is_compressed
        self._mould: _Mould | None = None
        self._text_before = b""

    def release(self, is_over: bool) -> list[Chunk]:
        """Records for the reads so far, or none while a secret may be unfinished."""
        reads = self.reads.copy()
        if not reads or (not is_over and (self._is_compressed or not reads[-1][1].endswith(b"\n"))):
            return []
        times, pieces = zip(*reads, strict=True)
        raw, sizes = b"".join(pieces), tuple(map(len, pieces))
        mould = self._mould or _Mould.find(raw)
        parts = mould.cut(raw) if mould else [raw]
        text = self._text_before + _model_text(raw, parts)
        if not is_over and self._mask.may_go_on(text):
            return []
        del self.reads[: len(reads)]
        data, around = CUT.join(parts), mould.around if mould and len(parts) > 1 else None
        self._mould = mould if 2 * len(data) < len(raw) else None
        already_written, self._text_before = len(self._text_before), text[-HARMLESS_BYTES:]
        if self._is_compressed and (packed := self._masked_and_packed(raw)):
            return [Chunk(times[0], self.id, packed)]
        if self._mask.finds(b"\n".join((data, text, *(around or ())))):
            raw = self._overwrite(raw, self._mask(text)[already_written:])
            data, around = raw, None
        if len(raw) > MAX_JOINED_BYTES:
            return list(Chunk(times[0], self.id, raw, times, sizes).each_read())
        return [Chunk(times[0], self.id, data, times, sizes, around)]

    def _overwrite(self, raw: bytes, text: bytes) -> bytes:
        masked, at = bytearray(raw), 0
        for piece in _MODEL_TEXT.finditer(raw):
            masked[piece.start(1) : piece.end(1)] = text[at : (at := at + len(piece[1]))]
        return self._mask(bytes(masked))

    def _masked_and_packed(self, raw: bytes) -> bytes | None:
        """None if it holds no secret."""
        with suppress(zlib.error):
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(raw, MAX_INFLATED_BYTES)
            if self._mask.finds(body):
                return gzip.compress(self._mask(body))
        return None


def _model_text(raw: bytes, parts: list[bytes]) -> bytes:
    """Cutting has found it all, unless an event that did not fit has text too."""
    is_all_cut = len(parts) > 1 and not any(_MODEL_TEXT.findall(b"".join(parts[::2])))
    return b"".join(parts[1::2] if is_all_cut else _MODEL_TEXT.findall(raw))
