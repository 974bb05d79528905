"""Turns batches of records into a capture's lines: without secrets, and without what repeats."""

from collections.abc import Sequence

import msgspec

from mineclawd_net.capture import records
from mineclawd_net.capture.masking import Mask
from mineclawd_net.capture.records import MAX_JOINED_BYTES, Framed, Record
from mineclawd_net.capture.requests import Shortener
from mineclawd_net.capture.responses import Body
from mineclawd_net.redaction import Redactor
from mineclawd_net.wire import bridge
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import MESSAGES

type Entry = Record | Body
"""A `Body` follows its `Response`, and goes on filling afterwards."""

_WELCOME = bridge.Welcome.channel.encode()


class LineEncoder:
    """For one thread at a time."""

    def __init__(self, mask: Mask) -> None:
        self.redactors: Sequence[Redactor] = ()
        self._mask = mask
        self._shortener = Shortener(mask)
        self._bodies: dict[int, Body] = {}
        self._encode_lines = msgspec.json.Encoder().encode_lines

    def encode(self, batch: list[Entry], is_last: bool) -> bytes:
        batch = [each for entry in batch for each in _apart_where_needed(entry)]
        self._mask_records([entry for entry in batch if not isinstance(entry, Body)])
        # What has come since the last batch may be the cause of any frame in this one.
        ready: list[Record] = [each for body in self._bodies.values() for each in body.release(is_last)]
        for entry in batch:
            if isinstance(entry, Body):
                self._bodies[entry.id] = entry
                ready += entry.release(is_last)
                continue
            if isinstance(entry, records.Ended) and (body := self._bodies.pop(entry.id, None)):
                ready += body.release(is_over=True)
            ready.append(entry)
        return self._encode_lines(ready)

    def _mask_records(self, batch: list[Record]) -> None:
        """Every secret of the batch is learnt before anything is masked."""
        for redactor in self.redactors:
            for secret in redactor.secrets:
                self._mask.learn(secret)
        for record in batch:
            self._learn_from(record)
        for record in batch:
            if isinstance(record, records.Request):
                self._shortener.shorten(record)
        # MessagePack leaves text and bytes as they are, so one search does for all fields.
        if self._mask.finds(msgspec.msgpack.encode(batch)):
            for record in batch:
                if not isinstance(record, records.Drawn):
                    self._mask.fields(record)

    def _learn_from(self, record: Record) -> None:
        match record:
            case Framed(channel=bridge.Command.channel | bridge.Suggest.channel):
                record.body = self._mask.command(record.body, record.channel == bridge.Command.channel)
            case Framed(channel=bridge.Hello.channel | bridge.Welcome.channel):
                record.body = _without_proof(record.channel, record.body)
            case records.File(path="config/mineclawd.json5", data=bytes(data)):
                record.data = self._mask.settings(data)
            case records.File(path="server.properties", data=bytes(data)):
                record.data = self._mask.properties(data)
            case records.Game():
                record.stand_in = self._mask.learn(record.stand_in)


def _apart_where_needed(entry: Entry) -> Sequence[Entry]:
    """A write stays in one piece, unless it is too long for a line or holds a proof."""
    if isinstance(entry, records.Frames) and (len(entry.data) > MAX_JOINED_BYTES or _WELCOME in entry.data):
        return entry.each_frame()
    return (entry,)


def _without_proof(channel: str, body: bytes) -> bytes:
    try:
        return msgspec.structs.replace(MESSAGES[channel].parse(body), proof=bytes(32)).build()
    except ProtocolError:
        return b""
