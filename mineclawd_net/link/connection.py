"""One connection, at either end: frames in, a bounded queue of frames out, pings, and an orderly close."""

import itertools
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol
from uuid import UUID

import trio

from mineclawd_net.errors import UserError
from mineclawd_net.tasks import background
from mineclawd_net.text import ELLIPSIS, cut, one_line
from mineclawd_net.wire.bridge import GOODBYE_UNITS, Goodbye, Ping, Pong
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.frames import (
    MAX_FRAME_BYTES,
    MAX_HANDSHAKE_FRAME_BYTES,
    NIL,
    Frame,
    FrameDecoder,
    encode,
)
from mineclawd_net.wire.message import Message, Sender

PING_AFTER_S = 15
GIVE_UP_AFTER_S = 45
MAX_UNSENT_BYTES = 16 * 1024 * 1024
CONGESTED_BYTES = 1024 * 1024
CLOSE_WITHIN_S = 1
"""How long a closing link tries to deliver its last frames."""
FRAMES_BETWEEN_CHECKPOINTS = 16

_STREAM_ERRORS = (trio.BrokenResourceError, trio.ClosedResourceError, OSError)

log = logging.getLogger(__name__)


class LinkClosed(UserError):
    """The link has ended. `code` is that of the goodbye, whoever sent it, and blank if there was none."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(f"{message} ({code})" if code else message)
        self.code = code


class Tap(Protocol):
    """Watches one link, for a capture."""

    def received(self, frame: Frame) -> None: ...

    def sent(self, frames: bytes) -> None:
        """The whole frames of one write. Those still queued when the link ends count as a last write."""

    def closed(self, reason: LinkClosed) -> None: ...


class Link:
    """Made by `open_link`. Any task may send and close; one task at a time receives."""

    def __init__(self, stream: trio.abc.Stream, peer: Sender, tap: Tap | None) -> None:
        self.closed: LinkClosed | None = None
        self._stream = stream
        self._peer = peer
        self._tap = tap
        self._decoder = FrameDecoder(MAX_HANDSHAKE_FRAME_BYTES)
        self._frames_received = 0
        self._last_heard = trio.current_time()
        self._reading = trio.CancelScope()
        self._unsent = bytearray()
        self._writing = trio.CancelScope(shield=True)
        self._writer_has_work = trio.Event()
        self._established = trio.Event()

    @property
    def is_congested(self) -> bool:
        """The peer is well behind, so what can be left unsaid should be."""
        return len(self._unsent) > CONGESTED_BYTES

    def send(self, message: Message, player: UUID = NIL) -> None:
        """Queue a message. It never waits, and on a closed link it does nothing."""
        self.send_frame(encode(message, player))

    def send_frame(self, frame: bytes) -> None:
        if self.closed:
            return
        if len(self._unsent) > MAX_UNSENT_BYTES:
            self._tap_unsent()
            self._unsent.clear()
            self.close(Code.SLOW_READER, f"over {MAX_UNSENT_BYTES:,} bytes were waiting to be read")
            return
        self._queue(frame)

    def close(self, code: Code, message: str) -> LinkClosed:
        """Say goodbye after what is queued, and make `receive` raise."""
        if not self.closed:
            self._queue(encode(Goodbye(code, cut(message, GOODBYE_UNITS, ELLIPSIS))))
        return self._end(LinkClosed(message, code))

    async def receive_step[Step: Message](self, kind: type[Step]) -> Step:
        """The next frame of the handshake, where nothing else is allowed."""
        frame = await self._next_frame()
        message = self._parse(frame) if frame.channel in (kind.channel, Goodbye.channel) else None
        if not isinstance(message, kind) or frame.player != NIL:
            raise self.close(Code.MALFORMED, f"the handshake's next step is {kind.channel} with the nil UUID")
        return message

    def establish(self) -> None:
        """The handshake is over: frames may be large, and pings start."""
        self._decoder.limit = MAX_FRAME_BYTES
        self._established.set()

    async def receive(self) -> tuple[UUID, Message]:
        """The next message and its player. Pings, unknown channels and players' bad packets are left out."""
        while True:
            frame = await self._next_frame()
            message = self._parse(frame)
            if isinstance(message, Ping):
                self.send(Pong(message.token))
            elif message is not None and not isinstance(message, Pong):
                return frame.player, message

    def _parse(self, frame: Frame) -> Message | None:
        try:
            message = frame.message(self._peer)
        except ProtocolError as error:
            if frame.channel.startswith("bridge:"):
                raise self.close(error.code, str(error)) from None
            log.debug("Dropped a packet of %s: %s", frame.player, error)
            return None
        if isinstance(message, Goodbye):
            words = one_line(message.message) or f"the {self._peer} said goodbye"
            raise self._end(LinkClosed(words, one_line(message.code)))
        return message

    async def _next_frame(self) -> Frame:
        # One read can hold thousands of frames, which must not keep other links waiting.
        if self._frames_received % FRAMES_BETWEEN_CHECKPOINTS == 0:
            await trio.lowlevel.checkpoint()
        while not self.closed:
            try:
                frame = self._decoder.next_frame()
            except ProtocolError as error:
                raise self.close(error.code, str(error)) from None
            if frame:
                self._frames_received += 1
                if self._tap:
                    self._tap.received(frame)
                return frame
            await self._read()
        raise self.closed

    async def _read(self) -> None:
        data: bytes | bytearray = b""
        with trio.CancelScope() as self._reading, suppress(*_STREAM_ERRORS):
            data = await self._stream.receive_some()
        if not data:
            self._end(LinkClosed(f"the {self._peer} closed the connection"))
        self._last_heard = trio.current_time()
        self._decoder.feed(data)

    def _queue(self, frame: bytes) -> None:
        self._unsent += frame
        self._writer_has_work.set()

    def _tap_unsent(self) -> None:
        if self._tap and self._unsent and not self.closed:
            self._tap.sent(bytes(self._unsent))

    def _end(self, reason: LinkClosed) -> LinkClosed:
        if not self.closed:
            self._tap_unsent()
            self.closed = reason
            self._reading.cancel()
            self._writing.relative_deadline = CLOSE_WITHIN_S
            self._writer_has_work.set()
            if self._tap:
                self._tap.closed(reason)
        return self.closed

    async def _write(self) -> None:
        """Shielded, so that a goodbye gets out while all else is cancelled. `_end` sets its deadline."""
        with self._writing:
            try:
                while self._unsent or not self.closed:
                    if self._unsent:
                        self._tap_unsent()
                        batch, self._unsent = self._unsent, bytearray()
                        await self._stream.send_all(batch)
                    else:
                        self._writer_has_work = trio.Event()
                        await self._writer_has_work.wait()
                await self._let_peer_finish()
            except _STREAM_ERRORS:
                self._end(LinkClosed("the connection broke"))
        self._unsent.clear()
        await trio.aclose_forcefully(self._stream)

    async def _let_peer_finish(self) -> None:
        # Closing a socket with unread input resets it, and the peer may then never see the goodbye.
        socket = self._stream.transport_stream if isinstance(self._stream, trio.SSLStream) else self._stream
        if isinstance(socket, trio.abc.HalfCloseableStream):
            await socket.send_eof()
            with suppress(trio.BusyResourceError):
                async for _ in socket:
                    pass

    async def _keep_alive(self) -> None:
        await self._established.wait()
        tokens = itertools.count(1)
        while not self.closed:
            heard = self._last_heard
            for silence in range(PING_AFTER_S, GIVE_UP_AFTER_S + 1, PING_AFTER_S):
                await trio.sleep_until(heard + silence)
                if heard != self._last_heard:
                    break
                if silence < GIVE_UP_AFTER_S:
                    self.send(Ping(next(tokens)))
                else:
                    self.close(Code.TIMEOUT, f"nothing was heard for {GIVE_UP_AFTER_S} s")


@asynccontextmanager
async def open_link(stream: trio.abc.Stream, peer: Sender, tap: Tap | None = None) -> AsyncIterator[Link]:
    """Run a link on `stream`, which is closed afterwards. `peer` is the role of the other end."""
    link = Link(stream, peer, tap)
    async with background() as tasks:
        tasks.start_soon(link._write)
        tasks.start_soon(link._keep_alive)
        try:
            yield link
        finally:
            link.close(Code.SHUTDOWN, "this end is shutting down")
