"""Turns batches of records into a capture's lines: without secrets, and without what repeats."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias
from uuid import UUID

import msgspec

from mineclawd_net.capture import records
from mineclawd_net.capture.bodies import Abridger, Shortener
from mineclawd_net.capture.framing import varint_at
from mineclawd_net.capture.masking import BodyMask, Mask
from mineclawd_net.capture.records import Chunk, Framed, Record
from mineclawd_net.redaction import Redactor
from mineclawd_net.wire import bridge
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import MESSAGES, Frame

Sent: TypeAlias = tuple[float, int, bytes]
"""The time, the link and a whole frame from the server, which is taken apart later."""


class LineEncoder:
    """For one thread at a time."""

    def __init__(self, mask: Mask) -> None:
        self.redactors: Sequence[Redactor] = ()
        self._mask = mask
        self._shortener = Shortener(mask)
        self._responses: dict[int, BodyMask] = {}
        self._abridgers: dict[int, Abridger] = {}
        self._encode_lines = msgspec.json.Encoder().encode_lines

    def encode(self, batch: list[Record | Sent], is_last: bool) -> bytes:
        return self._encode_lines(self._masked(batch, is_last))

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
