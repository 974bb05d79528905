"""Frames: a plugin message with a player's UUID in front, and how they are cut out of a byte stream."""

import io
from functools import lru_cache
from uuid import UUID

from construct import Bytes, ConstructError, StreamError
from msgspec import Struct

from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.fields import VARINT_MAX_BYTES, Record, Str, VarInt
from mineclawd_net.wire.message import Message, Sender, explain, fields_of

NIL = UUID(int=0)
"""The console, or the link itself."""
MAX_FRAME_BYTES = 2_097_151
MAX_HANDSHAKE_FRAME_BYTES = 4_096

MESSAGES = {kind.channel: kind for kind in (*channels.MESSAGES, *bridge.MESSAGES)}

LENGTH = VarInt
HEADER = Record(player=Bytes(16), channel=Str(128))


class Frame(Struct, frozen=True):
    player: UUID
    channel: str
    body: bytes

    @classmethod
    def parse(cls, content: bytes) -> Frame:
        """Read what follows a frame's length."""
        stream = io.BytesIO(content)
        try:
            player, channel = HEADER.parse_stream(stream)
        except ConstructError as error:
            raise ProtocolError(f"bad frame header: {explain(error)}") from None
        return cls(UUID(bytes=player), channel, stream.read())

    def content(self) -> bytes:
        return HEADER.build((self.player.bytes, self.channel)) + self.body

    def build(self) -> bytes:
        return _behind_length(self.content())

    def message(self, sender: Sender = Sender.EITHER) -> Message | None:
        """The parsed body, or None on an unknown channel. It is an error if `sender` may not send it."""
        kind = MESSAGES.get(self.channel)
        if kind and sender != kind.sender and Sender.EITHER not in (sender, kind.sender):
            raise ProtocolError(f"a {sender} cannot send {self.channel}")
        return kind.parse(self.body) if kind else None


def encode(message: Message, player: UUID = NIL) -> bytes:
    """A whole frame."""
    return Frame(player, message.channel, message.build()).build()


class DeltaEncoder:
    """Frames the DELTAs of one stream. They are the hot path, so all before their text is built once."""

    _TEXT = fields_of(channels.StreamEvent)["text"]

    def __init__(self, player: UUID, request_id: str) -> None:
        empty = channels.StreamEvent(request_id, channels.Event.DELTA)
        self._prefix = (
            Frame(player, empty.channel, empty.build()).content().removesuffix(self._TEXT.build(""))
        )

    def __call__(self, text: str) -> bytes:
        return _behind_length(self._prefix + self._TEXT.build(text))


class FrameDecoder:
    """Feed it bytes as they come, and take frames until it gives None. After an error it is of no use."""

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self.limit = limit
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        """How many bytes wait for the rest of their frame."""
        return len(self._buffer)

    def feed(self, data: bytes | bytearray) -> None:
        self._buffer += data

    def next_frame(self) -> Frame | None:
        if not self._buffer:
            return None
        prefix = io.BytesIO(self._buffer[:VARINT_MAX_BYTES])
        try:
            length = LENGTH.parse_stream(prefix)
        except StreamError:
            return None
        except ConstructError as error:
            raise ProtocolError(f"bad frame length: {explain(error)}") from None
        _check_length(length, self.limit)
        start = prefix.tell()
        if len(self._buffer) < start + length:
            return None
        content = bytes(self._buffer[start : start + length])
        del self._buffer[: start + length]
        return Frame.parse(content)


def _behind_length(content: bytes) -> bytes:
    return _length_prefix(len(content)) + content


@lru_cache(maxsize=512)
def _length_prefix(length: int) -> bytes:
    _check_length(length, MAX_FRAME_BYTES)
    return LENGTH.build(length)


def _check_length(length: int, limit: int) -> None:
    if length < 0:
        raise ProtocolError(f"a frame cannot be {length} bytes long")
    if length > limit:
        raise ProtocolError(f"a frame of {length:,} bytes is over the limit of {limit:,}", Code.TOO_LARGE)
