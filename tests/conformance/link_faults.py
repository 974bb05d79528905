"""Faults that either end can have. Each patches the link that our server and the test relay share."""

from mineclawd_net.link import connection, handshake
from mineclawd_net.link.connection import Link
from mineclawd_net.wire import fields
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.frames import MESSAGES, FrameDecoder


def _needs_whole_frames():
    next_frame = FrameDecoder.next_frame

    def impatient(decoder):
        frame = next_frame(decoder)
        if frame is None and decoder.buffered:
            raise ProtocolError("half a frame")
        return frame

    FrameDecoder.next_frame = impatient


def _closes_on(is_bad):
    parse = Link._parse

    def strict(link, frame):
        message = parse(link, frame)
        if message is None and is_bad(frame):
            raise link.close(Code.MALFORMED, "no")
        return message

    Link._parse = strict


def _wrong_code():
    close = Link.close
    Link.close = lambda link, code, message: close(link, Code.MALFORMED, message)


LINK_FAULTS = {
    "needs-whole-frames": _needs_whole_frames,
    "closes-on-unknown-channels": lambda: _closes_on(lambda frame: frame.channel not in MESSAGES),
    "closes-on-bad-packets": lambda: _closes_on(lambda frame: frame.channel in MESSAGES),
    "always-says-malformed": _wrong_code,
    "keeps-the-handshakes-limit": lambda: setattr(connection, "MAX_FRAME_BYTES", 4_096),
    "counts-characters": lambda: setattr(fields, "units", len),
    "gives-up-early": lambda: vars(connection).update(PING_AFTER_S=1, GIVE_UP_AFTER_S=2),
    "waits-for-ever": lambda: setattr(handshake, "HANDSHAKE_WITHIN_S", 3_600),
}
