"""Feeds a decoder in pieces, and says all that came of it."""

from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import MAX_FRAME_BYTES, FrameDecoder


def decode(pieces, limit=MAX_FRAME_BYTES):
    """The frames, and then the error's code or else the number of bytes left over."""
    decoder, frames = FrameDecoder(limit), []
    try:
        for piece in pieces:
            decoder.feed(piece)
            frames.extend(iter(decoder.next_frame, None))
    except ProtocolError as error:
        return frames, error.code
    return frames, decoder.buffered


def whole(data):
    return [data]


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]
