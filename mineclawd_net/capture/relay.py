"""The recorded relays and terminals, played to the real server over loopback."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from uuid import UUID

import trio
from msgspec.structs import replace

from mineclawd_net.capture import lanes, records
from mineclawd_net.link.connection import LinkClosed
from mineclawd_net.wire.bridge import Call, Challenge, Hello, Result, Welcome
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import Frame
from mineclawd_net.wire.handshake import proof
from mineclawd_net.wire.message import Sender


class PlayedLink:
    """Our end of one link. It is the tap at the server's end too, and adds what is sent there to `output`."""

    def __init__(
        self, number: int, secrets: Mapping[str, str], now: Callable[[], float], output: list[records.Record]
    ) -> None:
        self.peer = ""
        """Our address, once the server has accepted the connection."""
        self._number = number
        self._secrets = secrets
        self._now = now
        self._output = output
        self._outbox, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._unreceived = 0
        self._is_closing = self._is_closed = self._was_welcome = False
        self._nonce = b""
        # Call ids are counted across players, so only a call's place among its player's is sure to recur.
        self._recorded_calls: dict[int, tuple[UUID, int]] = {}
        self._recorded_counts: Counter[UUID] = Counter()
        self._calls: dict[UUID, list[int]] = {}

    @property
    def has_arrived(self) -> bool:
        """Whether the server has seen all that we did."""
        return self._is_closed or bool(self.peer and not self._unreceived and not self._is_closing)

    def expect(self, record: records.Framed) -> None:
        """Take note of a frame that the recorded server sent on this link."""
        self._was_welcome |= record.channel == Welcome.channel
        if record.channel == Call.channel:
            with suppress(ProtocolError):
                place = record.player, self._recorded_counts[record.player]
                self._recorded_calls[Call.parse(record.body).id] = place
                self._recorded_counts[record.player] += 1

    async def run(self, port: int) -> None:
        with suppress(OSError, trio.BrokenResourceError):
            stream = await trio.open_tcp_stream("127.0.0.1", port, happy_eyeballs_delay=math.inf)
            async with stream, trio.open_nursery() as tasks:
                tasks.start_soon(_discard, stream)
                with suppress(trio.BrokenResourceError):
                    async for data in self._unsent:
                        await stream.send_all(data)
                tasks.cancel_scope.cancel()
            return
        self._is_closed = True

    def send(self, record: records.Framed) -> None:
        body = record.body
        with suppress(ProtocolError):
            if record.channel == Hello.channel and self._was_welcome:
                hello = Hello.parse(body)
                secret = self._secrets.get(hello.game, "")
                body = replace(
                    hello, proof=proof(secret, Sender.RELAY, self._nonce, hello.nonce, hello.game)
                ).build()
            elif record.channel == Result.channel:
                result = Result.parse(body)
                player, place = self._recorded_calls.get(result.id, (record.player, math.inf))
                calls = self._calls.get(player, [])
                body = replace(result, id=calls[int(place)] if place < len(calls) else -1).build()
        with suppress(ProtocolError, trio.ClosedResourceError):
            self._outbox.send_nowait(Frame(record.player, record.channel, body).build())
            self._unreceived += 1

    def close(self) -> None:
        self._is_closing = True
        self._outbox.close()

    def received(self, frame: Frame) -> None:
        lanes.enter(frame)
        self._unreceived -= 1

    def sent(self, frames: bytes) -> None:
        for sent in records.Frames(self._now(), self._number, frames).each_frame():
            self._output.append(sent)
            if sent.channel == Challenge.channel:
                self._nonce = Challenge.parse(sent.body).nonce
            elif sent.channel == Call.channel:
                self._calls.setdefault(sent.player, []).append(Call.parse(sent.body).id)

    def closed(self, reason: LinkClosed) -> None:
        self._is_closed = True


async def _discard(stream: trio.SocketStream) -> None:
    with suppress(trio.BrokenResourceError):
        async for _ in stream:
            pass
