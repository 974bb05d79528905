"""The runner's end of one connection. Unlike a `Link`, it sends any bytes and puts up with nothing."""

import io
import itertools
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

import trio

from mineclawd_net.conformance.case import Broken, Framing, check
from mineclawd_net.conformance.trial import ANSWER_WITHIN_S, Trial
from mineclawd_net.wire.bridge import Goodbye, Ping, Pong
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.frames import HEADER, LENGTH, NIL, Frame, FrameDecoder, encode
from mineclawd_net.wire.message import Message, Sender

SHOWN_BYTES = 96
MAX_RECEIVED_BYTES = 64 * 1024 * 1024
CHOPPED_SINGLY_BYTES = 6
CHOPPED_PIECES = 10
"""A chopped frame goes as single bytes at first, which splits its length, and then in this many pieces."""
BETWEEN_WRITES_S = 0.001

Watcher = Callable[[Frame, Message | None], None]
"""Sees each frame that arrives, and raises `Broken`."""

_STREAM_ERRORS = (trio.BrokenResourceError, trio.ClosedResourceError)


class Peer:
    def __init__(self, stream: trio.abc.Stream, sender: Sender, secret: str, trial: Trial) -> None:
        """`sender` is the role of the program under test."""
        self.answers_pings = True
        self.watchers: list[Watcher] = []
        self.frames: list[Frame] = []
        """All that have arrived."""
        self.unread: list[tuple[UUID, Message]] = []
        self.closed = False
        self.last_sent_at = trio.current_time()
        self._stream = stream
        self._sender = sender
        self._secret = secret
        self._trial = trial
        self._queued: list[bytes] = []
        self._tokens = itertools.count(1_000)
        trial.flushes.append(self._flush)

    def send(self, message: Message, player: UUID = NIL) -> None:
        self.send_bytes(encode(message, player))

    def send_body(self, channel: str, body: bytes, player: UUID = NIL) -> None:
        self.send_bytes(Frame(player, channel, body).build())

    def send_bytes(self, data: bytes) -> None:
        self._queued.append(data)
        self._trial.evidence.append(f"sent      {_shown(data)}")

    def seen[Kind: Message](self, kind: type[Kind], player: UUID = NIL) -> list[Kind]:
        """The unread messages of a kind for a player."""
        return [message for to, message in self.unread if to == player and isinstance(message, kind)]

    async def expect[Kind: Message](
        self,
        kind: type[Kind],
        player: UUID = NIL,
        where: Callable[[Kind], object] = lambda message: True,
        *,
        what: str = "",
        rule: str = "",
        seconds: float = ANSWER_WITHIN_S,
    ) -> Kind:
        """Take the first such message, whether it has come or is still to come. Others stay unread."""
        what = what or kind.channel

        def look() -> Kind | None:
            found = next(filter(where, self.seen(kind, player)), None)
            check(found or not self.closed, f"Expected {what}, but {self._ending()}.", rule)
            return found

        message = await self._trial.until(look, what, rule, seconds)
        self.unread.remove((player, message))
        return message

    async def expect_close(self, rule: str = "", seconds: float = ANSWER_WITHIN_S) -> None:
        await self._trial.until(lambda: self.closed, "the connection to close", rule, seconds)

    async def expect_refusal(self, code: Code) -> None:
        goodbye = await self.expect(Goodbye, what=f"a goodbye with {code}")
        check(goodbye.code == code, f"Expected a goodbye with {code}, not with {goodbye.code}.")
        await self.expect_close()

    async def sync(self) -> None:
        """Make sure that all so far has been read, and that the link has survived it."""
        token = next(self._tokens)
        self.send(Ping(token))
        await self.expect(Pong, NIL, lambda pong: pong.token == token, what=f"a pong with the token {token}")

    async def close(self) -> None:
        self.closed = True
        with suppress(ValueError):
            self._trial.flushes.remove(self._flush)
        await trio.aclose_forcefully(self._stream)

    async def read_forever(self) -> None:
        decoder, received = FrameDecoder(), 0
        try:
            with suppress(*_STREAM_ERRORS):
                async for data in self._stream:
                    received += len(data)
                    check(received <= MAX_RECEIVED_BYTES, f"Over {MAX_RECEIVED_BYTES:,} bytes arrived.")
                    decoder.feed(data)
                    while frame := self._next_frame(decoder, bytes(data)):
                        self._take(frame)
                    self._trial.wake()
        except Broken as broken:
            self._trial.broken = self._trial.broken or broken
        if not self.closed:
            self._trial.evidence.append("closed")
        self.closed = True
        self._trial.wake()

    def _next_frame(self, decoder: FrameDecoder, last_read: bytes) -> Frame | None:
        try:
            return decoder.next_frame()
        except ProtocolError as error:
            self._trial.evidence.append(f"received  {_shown(last_read)}")
            raise Broken(f"The bytes are no frame: {error}.", "F9") from None

    def _take(self, frame: Frame) -> None:
        self._trial.evidence.append(f"received  {_shown(frame.build())}")
        self.frames.append(frame)
        check(not self._secret or self._secret.encode() not in frame.body, "The secret was sent.", "H10")
        try:
            message = frame.message(self._sender)
        except ProtocolError as error:
            # A relay passes on players' packets unread. The cases for it say which may come.
            if self._sender == Sender.SERVER or frame.channel.startswith("bridge:"):
                raise Broken(f"A frame is not allowed: {error}.", "F9") from None
            message = None
        for watcher in self.watchers:
            watcher(frame, message)
        if isinstance(message, Ping) and self.answers_pings:
            self.send(Pong(message.token))
        elif message:
            self.unread.append((frame.player, message))

    def _ending(self) -> str:
        goodbyes = self.seen(Goodbye)
        return f"the link ended with {goodbyes[0].code}" if goodbyes else "the connection closed"

    async def _flush(self) -> None:
        writes, self._queued = self._queued, []
        if not writes:
            return
        if self._trial.framing == Framing.MERGED:
            writes = [b"".join(writes)]
        elif self._trial.framing == Framing.CHOPPED:
            writes = [piece for frame in writes for piece in _chopped(frame)]
        for index, data in enumerate(writes):
            await trio.sleep(BETWEEN_WRITES_S if index else 0)
            with trio.move_on_after(ANSWER_WITHIN_S) as sending, suppress(*_STREAM_ERRORS):
                await self._stream.send_all(data)
            check(not sending.cancelled_caught, f"Nothing was read for {ANSWER_WITHIN_S} s.")
        self.last_sent_at = trio.current_time()


def _chopped(frame: bytes) -> list[bytes]:
    step = len(frame) // CHOPPED_PIECES + 1
    cuts = {*range(CHOPPED_SINGLY_BYTES), *range(0, len(frame), step), len(frame) - 1, len(frame)}
    return [frame[start:end] for start, end in itertools.pairwise(sorted(cuts)) if start < len(frame)]


def _shown(data: bytes) -> str:
    """Hex. A whole frame has its channel in front, and spaces between its length, UUID, channel and body."""
    decoder, parts, label = FrameDecoder(), [data], "bytes"
    decoder.feed(data)
    with suppress(ProtocolError):
        if (frame := decoder.next_frame()) and not decoder.buffered:
            stream = io.BytesIO(data)
            LENGTH.parse_stream(stream)
            start = stream.tell()
            HEADER.parse_stream(stream)
            parts = [data[:start], frame.player.bytes, data[start + 16 : stream.tell()], frame.body]
            label = frame.channel
    more = f"… ({len(data):,} bytes)" if len(parts[-1]) > SHOWN_BYTES else ""
    return f"{label}  {' '.join(part[:SHOWN_BYTES].hex() for part in parts)}{more}"
