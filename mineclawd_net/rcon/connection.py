"""One RCON connection, spoken the way that Minecraft's own server needs."""

import itertools
import struct
from contextlib import suppress
from enum import IntEnum

import trio
from msgspec import Struct

from mineclawd_net.text import ELLIPSIS, units

MAX_COMMAND_BYTES = 1_446
"""The game reads 1,460 bytes at most, header included, and hangs up on anything longer."""
MAX_REPLY_BYTES = 2 * 1024 * 1024
FRAGMENT_UNITS = 4_096

_LENGTH = struct.Struct("<i")
_HEADER = struct.Struct("<ii")
_END = b"\0\0"
_REFUSED_ID = -1


class _Kind(IntEnum):
    OUTPUT = 0
    COMMAND = 2
    """Also the answer to a login."""
    LOGIN = 3


class _Packet(Struct, frozen=True):
    id: int
    kind: int
    payload: bytes


class Broken(Exception):
    """The connection ended, or what came over it is not RCON."""


class Connection:
    """A command that ends in an exception or is cancelled spoils it: more of the reply may be coming."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self._buffer = bytearray()
        self._ids = itertools.cycle(range(1, 1_000))
        self._awaits_reply = False

    @property
    def is_usable(self) -> bool:
        """Between commands the game says nothing, so anything to read means that it has hung up."""
        socket = self._stream.socket
        return not self._awaits_reply and socket.fileno() >= 0 and not socket.is_readable()

    async def wait_for_abandoned_command(self) -> None:
        """The game has one output buffer, so a command that is still running would write into the next."""
        if self._awaits_reply:
            with suppress(trio.ClosedResourceError):
                await trio.lowlevel.wait_readable(self._stream.socket)

    def close(self) -> None:
        self._awaits_reply = False
        self._stream.socket.close()

    async def log_in(self, password: bytes) -> bool:
        await self._send(_Kind.LOGIN, password)
        # Servers that follow Valve's convention send an empty output packet first.
        while (packet := await self._receive()).kind != _Kind.COMMAND:
            pass
        return packet.id != _REFUSED_ID

    async def run(self, command: bytes) -> str:
        """The whole reply, which is cut if it passes the limit.

        A reply has no end mark, so a probe follows it, whose answer comes after the last fragment. The
        probe must wait for the first fragment: the game hangs up if it reads two packets at once.
        """
        command_id = await self._send(_Kind.COMMAND, command)
        self._awaits_reply = True
        while (packet := await self._receive()).id != command_id:
            if packet.id == _REFUSED_ID:
                raise Broken
        self._awaits_reply = False
        try:
            return await self._read_rest(packet)
        except BaseException:
            self.close()
            raise

    async def _read_rest(self, first: _Packet) -> str:
        reply, last = bytearray(first.payload), first.payload
        try:
            probe_id = await self._send(_Kind.OUTPUT, b"")
            while (packet := await self._receive()).id != probe_id:
                if packet.id == first.id:
                    reply += (last := packet.payload)
                if len(reply) > MAX_REPLY_BYTES:
                    self.close()
                    return reply[:MAX_REPLY_BYTES].decode(errors="ignore") + ELLIPSIS
        except Broken:
            # `stop` is answered, and then the game is gone. A short fragment is a last one.
            if units(last.decode(errors="replace")) >= FRAGMENT_UNITS:
                raise
            self.close()
        return reply.decode(errors="replace")

    async def _send(self, kind: _Kind, payload: bytes) -> int:
        packet_id = next(self._ids)
        packet = _HEADER.pack(packet_id, kind) + payload + _END
        try:
            await self._stream.send_all(_LENGTH.pack(len(packet)) + packet)
        except trio.BrokenResourceError, trio.ClosedResourceError:
            raise Broken from None
        return packet_id

    async def _receive(self) -> _Packet:
        (length,) = _LENGTH.unpack(await self._take(_LENGTH.size))
        if not _HEADER.size + len(_END) <= length <= MAX_REPLY_BYTES:
            raise Broken
        packet = await self._take(length)
        packet_id, kind = _HEADER.unpack_from(packet)
        return _Packet(packet_id, kind, packet[_HEADER.size : -len(_END)])

    async def _take(self, count: int) -> bytes:
        while len(self._buffer) < count:
            try:
                data = await self._stream.receive_some()
            except trio.BrokenResourceError, trio.ClosedResourceError:
                raise Broken from None
            if not data:
                raise Broken
            self._buffer += data
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken
